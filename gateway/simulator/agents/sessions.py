"""The routes of sessions, and of their events, items and turns."""

from typing import Any

from starlette.requests import Request
from starlette.routing import Route

from gateway.simulator.agents import inputs
from gateway.simulator.agents.opening import change_session, open_session
from gateway.simulator.agents.saved import SavedAgent
from gateway.simulator.agents.session import Session
from gateway.simulator.agents.world import World
from gateway.simulator.checks import Closed, check_filled
from gateway.simulator.endpoint import HttpReply, Router
from gateway.simulator.errors import find
from gateway.simulator.items import Item
from gateway.simulator.pages import page

_SUBAGENT_LISTS = ("", "/{subagent}/items", "/{subagent}/turns", "/{subagent}/turns/{turn}/items")


class SessionRoutes:
    def __init__(self, world: World, saved: dict[str, SavedAgent], sessions: dict[str, Session]) -> None:
        self._world = world
        self._saved = saved
        self._sessions = sessions

    def at(self, router: Router, root: str) -> list[Route]:
        one = root + "/{session}"
        return [
            router.route("POST", root, self._create),
            router.route("GET", root, self._list),
            router.route("POST", one, self._update),
            router.route("GET", one, self._read),
            router.route("POST", one + "/events", self._submit),
            router.route("GET", one + "/events", self._follow),
            router.route("GET", one + "/items", self._items),
            router.route("GET", one + "/turns", self._turns),
            router.route("GET", one + "/turns/{turn}", self._turn),
            router.route("GET", one + "/turns/{turn}/items", self._turn_items),
            *(router.route("GET", f"{one}/subagents{path}", self._nothing) for path in _SUBAGENT_LISTS),
        ]

    async def _create(self, request: Request, body: Any) -> HttpReply:
        session, events = open_session(self._world, self._saved, body)
        self._sessions[session.id] = session
        frames = session.feed.listen(until="idle") if body.get("stream") else None
        session.announce("created")
        await session.submit(events)
        return HttpReply(session.shown(), frames=frames)

    async def _update(self, request: Request, body: Any) -> Item:
        session = self._session(request)
        change_session(session, body)
        return session.shown()

    async def _read(self, request: Request, body: None) -> Item:
        return self._session(request).shown()

    async def _list(self, request: Request, body: None) -> Item:
        wanted = request.query_params.get("agent_id")
        rows = (session.shown() for session in self._sessions.values() if wanted in (None, session.agent["id"]))
        return page(rows, request.query_params)

    async def _submit(self, request: Request, body: Any) -> HttpReply:
        Closed({"events": list}).check(body)
        check_filled(body["events"], "events")
        inputs.check_events(body["events"])
        await self._session(request).submit(body["events"], request.headers.get("idempotency-key"))
        return HttpReply(None, 202)

    async def _follow(self, request: Request, body: None) -> HttpReply:
        session = self._session(request)
        # The SDK's helper is written to pass over an idle event that comes before the turn it started.
        first = ("idle", {"session": session.shown()}) if session.status == "idle" else None
        return HttpReply(None, frames=session.feed.listen(first))

    async def _items(self, request: Request, body: None) -> Item:
        return page(self._session(request).items, request.query_params)

    async def _turns(self, request: Request, body: None) -> Item:
        return page((turn.shown() for turn in self._session(request).turns.values()), request.query_params)

    async def _turn(self, request: Request, body: None) -> Item:
        return find(self._session(request).turns, request.path_params["turn"], "turn").shown()

    async def _turn_items(self, request: Request, body: None) -> Item:
        turn = find(self._session(request).turns, request.path_params["turn"], "turn")
        return page(turn.transcript.items, request.query_params)

    async def _nothing(self, request: Request, body: None) -> Item:
        self._session(request)
        return page([], request.query_params)

    def _session(self, request: Request) -> Session:
        return find(self._sessions, request.path_params["session"], "session")
