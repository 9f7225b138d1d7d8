"""Turns an API's handlers into routes, and records what each was asked and what it answered."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from starlette.requests import HTTPConnection, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from gateway.simulator.errors import Rejected
from gateway.simulator.items import Item, new_id
from gateway.simulator.record import Received
from gateway.simulator.request import parse_body
from gateway.simulator.service import Service

ROOTS = ("/v1", "/openai/v1", "/openai")
"""OpenAI's path, and Azure's two."""


@dataclass(frozen=True)
class HttpReply:
    value: Item | None
    status: int = 200
    frames: AsyncIterator[str] | None = None  # sent in place of `value`, which is then only recorded


Handler = Callable[[Request, Any], Awaitable[Item | HttpReply]]


@dataclass(frozen=True)
class Router:
    """An API's own check of a request's path and headers, and its own way to write a refusal."""

    service: Service
    admit: Callable[[HTTPConnection], None]
    envelope: Callable[[Rejected], Item] = lambda error: error.envelope
    id_header: str = "x-request-id"

    def route(self, method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            body = None
            self.service.settle()
            try:
                if method == "POST" and (raw := await request.body()):
                    body = parse_body(raw, request.headers.get("content-encoding", "identity"))
                self.admit(request)
                answer = await handler(request, body)
            except Rejected as error:
                return self.refuse(request, error, body)
            return self._respond(request, body, answer if isinstance(answer, HttpReply) else HttpReply(answer))

        return Route(path, endpoint, methods=[method])

    def refuse(self, connection: HTTPConnection, error: Rejected, body: Any = None) -> Response:
        return self._respond(connection, body, HttpReply(self.envelope(error), error.status))

    def _respond(self, connection: HTTPConnection, body: Any, reply: HttpReply) -> Response:
        self.service.note(received(connection, body, reply.status, reply.value or {}))
        headers = {self.id_header: new_id("req")}
        if reply.frames is not None:
            return StreamingResponse(reply.frames, reply.status, headers, "text/event-stream")
        if reply.value is None:
            return Response(None, reply.status, headers)
        # Not JSONResponse, which cannot encode the lone surrogates that a program may write.
        return Response(json.dumps(reply.value, indent=2), reply.status, headers, "application/json")


def check_azure(connection: HTTPConnection) -> None:
    path = connection.url.path
    if not path.startswith("/openai/"):
        return
    if not path.startswith("/openai/v1/") and "api-version" not in connection.query_params:
        raise Rejected("Resource not found: this path needs an 'api-version'.", None, "404", 404)
    if not (connection.headers.get("api-key") or connection.headers.get("authorization")):
        raise Rejected("Access denied: send an 'api-key' header or a bearer token.", None, "401", 401)


def received(connection: HTTPConnection, body: Any, status: int, reply: Item, method: str | None = None) -> Received:
    method = method or connection.scope.get("method") or "GET"
    return Received(body, status, reply, dict(connection.headers), method, connection.url.path, connection.url.query)
