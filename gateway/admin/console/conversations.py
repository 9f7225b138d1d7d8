"""The console's search, and its page for one conversation."""

import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway.admin import search
from gateway.admin.access.gate import Gate
from gateway.admin.bodies import skip_of
from gateway.admin.console.pages import Show, explaining
from gateway.facts.times import timestamp
from gateway.state.store import Store

_FOUND = 50
_DAY = 86400


class ConversationPages:
    def __init__(self, gate: Gate, store: Store, show: Show) -> None:
        self._gate = gate
        self._store = store
        self._show = show
        self.routes = [
            Route("/conversations", explaining(self._search)),
            Route("/conversations/{id}", explaining(self._conversation)),
        ]

    async def _search(self, request: Request) -> Response:
        identity, query = await self._gate.identify(request), request.query_params
        filters = {name: query[name] for name in search.FILTERS if query.get(name, "").strip()}
        # The page that a link in the header opens must not read a month of traffic.
        is_recent = not any(name in query for name in search.FILTERS)
        asked = search.Search(
            self._store, identity.approver, {"since": timestamp(time.time() - _DAY)} if is_recent else filters
        )
        of_events, after = any(name in filters for name in search.OF_EVENTS), query.get("after", "")
        found = await (asked.events if of_events else asked.conversations)(_FOUND, after)
        kept = filters if filters or is_recent else {"id": ""}
        context = {"found": found, "filters": kept, "of_events": of_events, "is_recent": is_recent, "after": after}
        return await self._show(request, identity, "conversations", context | {"verdicts": search.VERDICTS})

    async def _conversation(self, request: Request) -> Response:
        identity, skip = await self._gate.identify(request), skip_of(request)
        found = await search.conversation(self._store, identity.approver, request.path_params["id"])
        return await self._show(
            request, identity, "conversation", {"found": found, "skip": skip, "at": request.query_params.get("at")}
        )
