"""A session's event stream.

One task reads upstream and judges each call as it comes. Another writes the events out in order, and waits at a held
call. So every hold of a pause opens at once, and the end of a turn closes its holds while the application still waits.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from gateway.exchange import capacity
from gateway.exchange.agents.view import SessionView, guard_for
from gateway.exchange.faults import Verbatim, is_failure, own_request_failed, reading_upstream
from gateway.exchange.ports import Answer
from gateway.exchange.route_context import RouteContext
from gateway.facts.jsontext import Unreadable
from gateway.guard.agents.standing import Standing
from gateway.model.errors import GatewayError, Refused, Unavailable, UpstreamFault
from gateway.model.items import UserMessage
from gateway.wire import sse
from gateway.wire.agents import events, items
from gateway.wire.reading import Object, objects, optional, read_object, required

_TICK = 5.0
"""Seconds between heartbeats, and between tries at what upstream has yet to be told."""
_MOST_TRIES = 4
_MOST_AHEAD = 1000
"""Events that are read while an earlier one waits."""
_STOPPING = "The gateway is stopping. Open the stream again, and read the session."


class _Entry(NamedTuple):
    raw: bytes
    event: Object
    standings: list[Standing | None]
    """Of its item, or of its session's required actions."""
    weight: int = 0


class Relay:
    def __init__(
        self,
        context: RouteContext,
        view: SessionView | None,
        container: str | None = None,
        *,
        works: bool = False,
        messages: Sequence[UserMessage] = (),
    ) -> None:
        """A stream that creates a session has no `view` until its first event. One that `works` has input."""
        self._works, self._messages = works, messages
        self._context = context
        self._application = context.application
        self._known = view
        self._container = container
        self._queue: asyncio.Queue[_Entry | Exception | None] = asyncio.Queue(_MOST_AHEAD)
        self._owed: list[Standing | None] = []
        self._tries = 0
        self._hidden: set[str] = set()
        self._asked: tuple[list[Object], list[Object]] = ([], [])
        """The latest required actions: as upstream gave them, and as the application got them."""
        self._stops: set[str] = set()
        self._is_waiting = False

    @property
    def _view(self) -> SessionView:
        if self._known is None:
            raise Unreadable("its stream does not begin with the session")
        return self._known

    async def run(self, answer: Answer) -> None:
        context, application = self._context, self._application
        if is_failure(answer, enforcing=context.guard.enforcing):
            raise Verbatim(answer.status, answer.headers, await answer.read())
        if self._known:
            with self._known.guard.enforcer.guarding(), reading_upstream():
                await self._resume()
        await application.start(answer.status, answer.headers)
        if context.guard.enforcing:
            tasks = [asyncio.create_task(work) for work in (self._write(), self._read(answer), self._tick())]
        else:
            tasks = [asyncio.create_task(self._observe(answer))]
        try:
            await self._until_the_end(tasks)
        except (GatewayError, Verbatim) as error:
            if not context.guard.enforcing:
                raise
            failure = own_request_failed(error.status) if isinstance(error, Verbatim) else error
            await application.write(events.error_frame(self._known.id if self._known else "", failure))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        await application.write(b"", last=True)

    async def _until_the_end(self, tasks: list[asyncio.Task[None]]) -> None:
        """The first task's end is the stream's, and so is any task's failure."""
        gone, stopping = self._application.gone, self._context.guard.approvals.stopping
        pending: set[asyncio.Future[None]] = {*tasks, gone, stopping}
        while tasks[0] in pending and not gone.done():
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            if stopping.done():
                raise Unavailable("GATEWAY_STOPPING", _STOPPING)
            with reading_upstream():
                for task in done:
                    task.result()

    async def _resume(self) -> None:
        """Upstream replays nothing, and has already announced any call that is on hold. So the gateway will."""
        session = await self._view.fetch()
        standings = await self._view.actions(session)
        self._owed += await self._view.answer(standings)
        if any(standing and standing.wait for standing in standings):
            event = events.own_event(events.REQUIRES_ACTION, session=session)
            self._asked = ([], objects(await self._view.shown_session(session, standings), "required_actions"))
            self._queue.put_nowait(_Entry(events.encoded(event), event, standings))

    async def _observe(self, answer: Answer) -> None:
        splitter, guard = capacity.MeteredSplitter(), guard_for(self._context)
        async for chunk in answer.chunks():
            frames = []
            with guard.enforcer.guarding():
                frames = splitter.feed(chunk)
            for raw in frames:
                with guard.enforcer.guarding():
                    await self._see(raw)
            await self._application.write(chunk)

    async def _read(self, answer: Answer) -> None:
        """A failure takes its place in the queue, so that the calls that were released before it still arrive."""
        try:
            await self._read_all(answer)
        except (GatewayError, Unreadable, Verbatim) as error:
            if self._is_waiting:
                raise
            await self._queue.put(error)

    async def _read_all(self, answer: Answer) -> None:
        splitter = capacity.MeteredSplitter()
        async for chunk in answer.chunks():
            for raw in splitter.feed(chunk):
                await self._enqueue(raw)
        for raw in splitter.feed(b""):
            await self._enqueue(raw)
        if self._known is None:
            raise Unreadable("its stream ended before it showed the session")
        await self._queue.put(None)

    async def _enqueue(self, raw: bytes) -> None:
        capacity.current.get().take(weight := capacity.weight(raw))
        await self._queue.put((await self._see(raw))._replace(weight=weight))

    async def _see(self, raw: bytes) -> _Entry:
        """By what an event holds and not by its type, so that a new type is no way round."""
        data = sse.read(raw).data
        event = read_object(data) if data and data != b"[DONE]" else {}
        session, item, turn = (optional(event, key, dict) for key in ("session", "item", "turn"))
        standings: list[Standing | None] = []
        if session and item:
            raise Unreadable("an event has both a session and an item")
        if session and self._known is None:
            self._known = SessionView(self._context, required(session, "id", str))
            await self._known.describe(session, claim=True, container=self._container)
            await self._known.hear(session, self._messages)
            await self._known.guard.expect(working=self._works)
        if turn:
            await self._view.see_turn(turn, optional(event, "usage", dict))
        if session:
            await self._view.correct(session)
            standings = await self._view.actions(session)
            await self._answer(standings)
        elif item:
            if hosted := items.read_hosted(item, streamed=True):
                await self._view.guard.observe(hosted)
                if not await self._view.cancel_if_stopped(hosted.turn_id):
                    raise UpstreamFault("UPSTREAM_ERROR", "Upstream did not take the cancel of a stopped turn.")
            standings = await self._view.rule([items.read_call(item, streamed=True)])
            # A denial waits for the rest of its pause, which is also when upstream is ready for it. A stop does not.
            self._owed += (standing for standing in standings if standing and not standing.shown)
            if any(standing and standing.stop for standing in standings):
                await self._answer([])
        return _Entry(raw, event, standings)

    async def _answer(self, standings: list[Standing | None]) -> None:
        owed = {(s.sighting.turn_id, s.sighting.call.call_id): s for s in [*self._owed, *standings] if s}
        self._owed = []
        failed = await self._view.answer(owed.values())
        self._owed += failed
        self._tries = self._tries + 1 if failed else 0
        if self._tries >= _MOST_TRIES:
            raise UpstreamFault("UPSTREAM_ERROR", "Upstream did not take a denial. Read the session to send it again.")

    async def _tick(self) -> None:
        interval = min(_TICK, (self._application.patience or _TICK * 3) / 3)
        while True:
            overdue = bool(self._owed)
            await asyncio.sleep(interval)
            if self._is_waiting or self._owed:
                await self._application.write(sse.HEARTBEAT)
            if overdue and self._owed:
                await self._answer([])

    async def _write(self) -> None:
        while entry := await self._queue.get():
            if isinstance(entry, Exception):
                raise entry
            standings = [await self._decided(standing) for standing in entry.standings]
            if data := await self._stop_notice(entry.event) + await self._shown(entry, standings):
                await self._application.write(data)
            capacity.current.get().count(-entry.weight)

    async def _decided(self, standing: Standing | None) -> Standing | None:
        """As it stands now, which after a wait further up the queue is not as it stood when it was read."""
        if standing is None:
            return None
        was_held, [now] = standing.wait is not None, await self._view.rule([standing.sighting])
        while now and now.wait:
            self._is_waiting = True
            await self._context.guard.approvals.wait(now.wait, self._application.gone)
            [now] = await self._view.rule([standing.sighting])
        self._is_waiting = False
        if was_held and now and not now.shown:
            await self._answer([now])
        return now

    async def _stop_notice(self, event: Object) -> bytes:
        """Before the end of a stopped turn, its reason. Upstream's own events then end the turn as an SDK expects."""
        turn = event.get("turn")
        if not turn or items.is_running(turn):
            return b""
        root = await self._view.guard.stop_of(turn["id"])
        if root is None or root.stop is None or root.id in self._stops:
            return b""
        self._stops.add(root.id)
        return events.error_frame(self._view.id, Refused(root.stop.code, root.stop.message))

    async def _shown(self, entry: _Entry, standings: list[Standing | None]) -> bytes:
        event = entry.event
        if item := event.get("item"):
            if await self._view.shows(item, standings[0]):
                return entry.raw
            self._hidden.add(str(item.get("id")))
            return b""
        if not (session := event.get("session")):
            return b"" if "item_id" in event and str(event["item_id"]) in self._hidden else entry.raw
        shown = await self._view.shown_session(session, standings)
        if event.get("type") == events.REQUIRES_ACTION:
            given, left = objects(session, "required_actions"), objects(shown, "required_actions")
            (given_before, left_before), self._asked = self._asked, (given, left)
            # When the gateway answers one action, upstream repeats the rest. An application would do them twice.
            if (given and not left) or (left == left_before and given != given_before):
                return b""
        return entry.raw if shown is session else events.encoded({**event, "session": shown})
