"""Tells open pages that something has changed. A page then asks for itself again, with its login checked again."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from gateway.admin import queries
from gateway.admin.access.gate import Gate
from gateway.audit.events import BlockEvent, Event, HoldEvent
from gateway.model.errors import GatewayError, Unavailable
from gateway.state.peers import BLOCKS, HOLDS, News
from gateway.state.store import Store

MOST_STREAMS = 200
_HEARTBEAT = 20.0
_PAUSE = 0.25
"""Seconds to wait after each message, so that a burst of commits costs one page."""


class Live:
    def __init__(self, gate: Gate, store: Store, stopping: asyncio.Future[None]) -> None:
        self._gate = gate
        self._store = store
        self._stopping = stopping
        self._watchers: dict[asyncio.Event, str] = {}
        """Each is woken by every hold and block, and by all events of the run that it names."""
        store.listeners.append(self._wake)
        store.peers.on_news.append(self._hear)
        gate.on_change.append(lambda: self._hear(None))
        stopping.add_done_callback(lambda _: self._hear(None))

    async def stream(self, request: Request) -> Response:
        await self._gate.identify(request)
        if len(self._watchers) >= MOST_STREAMS:
            raise Unavailable("TOO_MANY_STREAMS", f"{MOST_STREAMS} browsers have the console open already. Close some.")
        # nginx would otherwise keep the messages back until its buffer is full.
        return StreamingResponse(self._messages(request), 200, {"x-accel-buffering": "no"}, "text/event-stream")

    async def _messages(self, request: Request) -> AsyncIterator[str]:
        changed = asyncio.Event()
        changed.set()  # The page may have missed something since it was rendered.
        self._watchers[changed] = request.query_params.get("run", "")
        try:
            while not self._stopping.done():
                if changed.is_set():
                    changed.clear()
                    approver = (await self._gate.identify(request)).approver
                    yield f"data: {await self._store.read(partial(queries.count_pending, approver=approver))}\n\n"
                    await asyncio.sleep(_PAUSE)
                else:
                    await self._gate.identify(request)  # It may have expired, or ended on another replica.
                    yield ":\n\n"
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _HEARTBEAT)
        except GatewayError:
            return  # The page connects again, and so learns whether its login has ended.
        finally:
            del self._watchers[changed]

    def _wake(self, events: Sequence[Event]) -> None:
        if self._watchers:
            about_holds = any(isinstance(event, HoldEvent | BlockEvent) for event in events)
            self._hear([HOLDS] if about_holds else {event.run_id for event in events if event.run_id})

    def _hear(self, news: News) -> None:
        for changed, run_id in self._watchers.items():
            if news is None or HOLDS in news or BLOCKS in news or run_id in news:
                changed.set()
