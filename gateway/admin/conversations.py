"""The JSON API for conversations, and for searching their events."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin import search
from gateway.admin.access.gate import Gate
from gateway.admin.bodies import json_response, limit_of
from gateway.state.store import Store

_LIMIT = 100


class ConversationsApi:
    def __init__(self, gate: Gate, store: Store) -> None:
        self._approver = gate.identify_caller
        self._store = store
        self.routes = [
            Route("/api/events", self._list_events),
            Route("/api/conversations", self._list),
            Route("/api/conversations/{id}", self._show),
        ]

    async def _list_events(self, request: Request) -> Response:
        """Searches events, and adds `totals`. Here `after` takes the last event's `cursor`."""
        asked = search.Search(self._store, await self._approver(request), request.query_params)
        found = await asked.events(limit_of(request, _LIMIT), request.query_params.get("after", ""))
        return json_response(found._asdict())

    async def _list(self, request: Request) -> Response:
        """Searches conversations by their events, and adds `totals`."""
        asked = search.Search(self._store, await self._approver(request), request.query_params)
        found = await asked.conversations(limit_of(request, _LIMIT), request.query_params.get("after", ""))
        return json_response(found._asdict())

    async def _show(self, request: Request) -> Response:
        """Returns the conversation, with its `runs` and `timeline`."""
        approver = await self._approver(request)
        found = await search.conversation(self._store, approver, request.path_params["id"])
        return await asyncio.to_thread(json_response, found)
