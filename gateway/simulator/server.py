"""The simulator's routes."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket

from gateway.simulator import conversation_routes as conversations
from gateway.simulator import response_routes as responses
from gateway.simulator.agents import Agents
from gateway.simulator.chat import Chat
from gateway.simulator.endpoint import ROOTS, HttpReply, Router, check_azure
from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item
from gateway.simulator.messages import Messages
from gateway.simulator.script import Script
from gateway.simulator.service import Service
from gateway.simulator.websocket import Connection

_MODELS = ("gpt-5.6-sol", "gpt-5.6-terra")
_CLAUDE = {"type": "model", "id": "claude-opus-5-6", "display_name": "Claude", "created_at": "2026-01-01T00:00:00Z"}


async def _models(service: Service, request: Request, body: None) -> Item:
    if "anthropic-version" in request.headers:
        return {"data": [_CLAUDE], "first_id": _CLAUDE["id"], "last_id": _CLAUDE["id"], "has_more": False}
    models = [{"id": name, "object": "model", "created": 0, "owned_by": "simulator"} for name in _MODELS]
    return {"object": "list", "data": models}


_ROUTES: list[tuple[str, str, Callable[[Service, Request, Any], Awaitable[Item | HttpReply]]]] = [
    ("POST", "/responses", responses.create),
    ("POST", "/responses/compact", responses.compact),
    ("POST", "/responses/input_tokens", responses.input_tokens),
    ("GET", "/responses/{id}", responses.retrieve),
    ("DELETE", "/responses/{id}", responses.delete),
    ("POST", "/responses/{id}/cancel", responses.cancel),
    ("GET", "/responses/{id}/input_items", responses.input_items),
    ("POST", "/conversations", conversations.create),
    ("GET", "/conversations/{id}", conversations.retrieve),
    ("POST", "/conversations/{id}", conversations.update),
    ("DELETE", "/conversations/{id}", conversations.delete),
    ("POST", "/conversations/{id}/items", conversations.create_items),
    ("GET", "/conversations/{id}/items", conversations.list_items),
    ("GET", "/conversations/{id}/items/{item}", conversations.retrieve_item),
    ("DELETE", "/conversations/{id}/items/{item}", conversations.delete_item),
    ("GET", "/models", _models),
]


class Simulator(Service):
    """`app` is the ASGI application. With `keep`, only that many of the latest of each record are remembered."""

    def __init__(self, script: Script, keep: int | None = None) -> None:
        super().__init__(script, keep)
        self.agents = Agents(self)
        self.messages = Messages(self)
        self._router = router = Router(self, check_azure)
        routes: list[BaseRoute] = [*Chat(self).routes, *self.agents.routes, *self.messages.routes]
        for root in ROOTS:
            routes += [router.route(method, root + path, partial(handler, self)) for method, path, handler in _ROUTES]
            routes.append(WebSocketRoute(f"{root}/responses", self._connect))
        self.app = Starlette(routes=routes, exception_handlers={404: self._unknown_route, 405: self._unknown_route})

    def reset(self) -> None:
        self.agents.reset()  # It must still have the sessions, to end their streams.
        self.messages.threads.supported = True
        super().reset()

    async def _connect(self, socket: WebSocket) -> None:
        try:
            check_azure(socket)
        except Rejected as error:
            await socket.send_denial_response(self._router.refuse(socket, error))
        else:
            await Connection(self, socket).serve()

    async def _unknown_route(self, request: Request, error: Exception) -> Response:
        message = f"Invalid URL ({request.method} {request.url.path})"
        return self._router.refuse(request, Rejected(message, None, status=404))
