"""One request's view of one session: what upstream shows goes in, and what the application may see comes out."""

from collections.abc import Iterable, Sequence
from functools import partial

from gateway.exchange.agents.own_requests import get, path_of, tell, walk
from gateway.exchange.route_context import RouteContext
from gateway.facts.arguments import size_of
from gateway.facts.digests import ready_for_digests
from gateway.facts.offloading import run_by_size
from gateway.guard.agents.session import AgentGuard
from gateway.guard.agents.standing import Standing
from gateway.model.items import Other, Request, UserMessage
from gateway.model.sightings import Sighting
from gateway.wire.agents import events, items
from gateway.wire.agents.setup import Setup
from gateway.wire.reading import Object, objects, required, text_of


def guard_for(context: RouteContext, session_id: str = "") -> AgentGuard:
    enforcer = context.enforcer(Request(model=None, store=True, generates=False))
    return AgentGuard(enforcer, context.guard.approvals, session_id)


def _ready(sightings: Sequence[Sighting]) -> list[Sighting]:
    return [one._replace(call=ready_for_digests(one.call)) for one in sightings]


class SessionView:
    def __init__(self, context: RouteContext, session_id: str) -> None:
        self.id = session_id
        self.guard = guard_for(context, session_id)
        self._context = context

    async def fetch(self) -> Object:
        """The session as it is now. That upstream shows it is also the proof that this client may read it."""
        session = await get(self._context, path_of("sessions", self.id))
        await self.describe(session)
        return session

    async def describe(self, session: Object, *, claim: bool = False, container: str | None = None) -> None:
        setup = Setup.of_session(session, container or await self.guard.container())
        await self.guard.describe(setup.request(), claim=claim, container=container)

    async def hear(self, session: Object, messages: Sequence[UserMessage]) -> None:
        """The session is about to begin a turn with these messages."""
        instructions = text_of(required(session, "agent", dict).get("instructions"))
        await self.guard.hear([Other(kind="instruction", text=instructions), *messages])

    async def rule(self, sightings: Sequence[Sighting | None]) -> list[Standing | None]:
        calls = [sighting for sighting in sightings if sighting]
        calls = await run_by_size(sum(size_of(one.call) for one in calls), partial(_ready, calls))
        standings = await self.guard.standings(calls) if calls else []
        # A hosted call that nobody was watching may have labelled the session, or spent its budget.
        if not all(standings) and await self.guard.has_hosted_tools():
            await self.catch_up()
        if due := [call for call, standing in zip(calls, standings, strict=True) if standing is None]:
            for call in due:
                await self.guard.rule(call)
            # Read again, because a stop on one call holds for those before it.
            standings = await self.guard.standings(calls)
        ruled = iter([standing or await self.guard.rule(call) for call, standing in zip(calls, standings, strict=True)])
        return [next(ruled) if sighting else None for sighting in sightings]

    async def answer(self, standings: Iterable[Standing | None]) -> list[Standing]:
        """Tell upstream of each denial and stop that it waits on. Returns those that it did not take."""
        failed = []
        for standing in standings:
            if standing and standing.sighting.live and self.guard.enforcer.enforcing:
                if standing.stop:
                    taken = await self.cancel_if_stopped(standing.sighting.turn_id)
                else:
                    taken = not standing.denial or await self._deny(standing.sighting)
                failed += [] if taken else [standing]
        return failed

    async def cancel_if_stopped(self, turn_id: str) -> bool:
        """Only for a turn that was seen running, since a cancel names no turn. False if upstream did not take it."""
        async with self._context.guard.archive.turn(self.id):
            root = await self.guard.stop_of(turn_id)
            if root and not (root.cancelled or root.ended) and self.guard.enforcer.enforcing:
                if not await tell(self._context, self.id, events.CANCEL, f"ptc-gateway-{root.id}"):
                    return False
                await self.guard.cancelled(turn_id)
        return True

    async def actions(self, session: Object) -> list[Standing | None]:
        return await self.rule([items.read_action(action) for action in objects(session, "required_actions")])

    async def shown_session(self, session: Object, standings: Sequence[Standing | None]) -> Object:
        pairs = zip(objects(session, "required_actions"), standings, strict=True)
        actions = [action for action, standing in pairs if standing is None or standing.shown]
        root = await self.guard.stop_of(None)
        stop = root.stop if root else None
        return items.with_actions(session, actions, f"{stop.code}: {stop.message}" if stop else None)

    async def see_session(self, session: Object) -> Object:
        standings = await self.actions(session)
        await self.answer(standings)
        return await self.shown_session(session, standings)

    async def see_items(self, listed: Sequence[Object]) -> list[Object]:
        calls = [items.read_call(item, streamed=False) for item in listed]
        hosted = [found for item in listed if (found := items.read_hosted(item, streamed=False))]
        if hosted:
            await self._read_on("turns")
        for found in hosted:
            await self.guard.observe(found)
        standings = await self.rule(calls)
        await self.answer(standings)
        return [item for item, standing in zip(listed, standings, strict=True) if await self.shows(item, standing)]

    async def shows(self, item: Object, standing: Standing | None) -> bool:
        if answered := items.answered_call(item):
            return not await self.guard.is_withheld(*answered)
        return standing is None or standing.shown

    async def see_turn(self, turn: Object, usage: Object | None = None) -> None:
        if report := items.read_turn(turn, usage):
            await self.guard.report(report)
            if not report.ended:
                await self.cancel_if_stopped(report.id)

    async def settle_up(self, session: Object, *, last: bool = False) -> bool:
        """An application that only polls the session never shows the gateway a turn or an item.

        One that is at work is left until it rests, unless this is the `last` look at it. Returns whether it caught up.
        """
        idle, total = session.get("status") not in ("in_progress", "requires_action"), items.read_total(session)
        if not (idle or last) or (known := await self.guard.known()) is None:
            return False
        if total is None or total.tokens == known.tokens:
            if due := bool(known.unreported) or last:
                await self.catch_up()
            return due
        await self.catch_up()
        known, roots = await self.guard.known(), None
        if known and known.counted != total.tokens:
            # An earlier turn's figure has been revised, or the session has used what no turn reports.
            turns = [turn async for turn in walk(self._context, path_of("sessions", self.id, "turns"))]
            for turn in turns:
                await self.see_turn(turn)
            roots = [turn["id"] for turn in turns if (report := items.read_turn(turn, None)) and report.is_root]
        await self.guard.total(total, roots, idle=idle)
        return True

    async def correct(self, session: Object) -> None:
        """Settles up only if the session shows a new total while an estimate stands, so a list or a stream is quick."""
        total = items.read_total(session)
        if total and (known := await self.guard.known()) and known.unreported and total.tokens != known.tokens:
            await self.settle_up(session)

    async def catch_up(self) -> None:
        await self._read_on("turns")
        if await self.guard.has_hosted_tools():
            await self._read_on("items")

    async def _read_on(self, name: str) -> None:
        """From the first entry that was not finished the last time."""
        known = await self.guard.known()
        read_to, settled = dict(known.read_to if known else {}), True
        async for entry in walk(self._context, path_of("sessions", self.id, name), read_to.get(name)):
            if name == "turns":
                await self.see_turn(entry)
                # Usage can be reported after the turn's end.
                settled = settled and (entry.get("usage") is not None or entry.get("status") != "completed")
            elif hosted := items.read_hosted(entry, streamed=False):
                await self.guard.observe(hosted)
            if settled := settled and not items.is_running(entry):
                read_to[name] = required(entry, "id", str) if entry.get("id") else read_to.get(name, "")
        await self.guard.note(read_to=read_to)

    async def _deny(self, sighting: Sighting) -> bool:
        async with self._context.guard.archive.turn(self.id):
            if (call := await self.guard.owed(sighting)) and call.denial:
                if not await tell(
                    self._context, self.id, events.denial(sighting, call.denial), f"ptc-gateway-{call.id}"
                ):
                    return False
                await self.guard.answered(sighting, call)
        return True
