"""One session of the Agents API under guard. A turn is a run, and each call gets one verdict, at first sight."""

import asyncio
import copy
import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from gateway.audit.events import OF_A_SESSION
from gateway.facts import jsontext
from gateway.facts.digests import call_digest
from gateway.guard.admission.results import Results
from gateway.guard.admission.toolbox import Toolbox
from gateway.guard.admission.tools import ToolReview
from gateway.guard.agents.agent_call import AgentCallJudging, likeness, record_id
from gateway.guard.agents.standing import Standing
from gateway.guard.agents.turn_costs import TurnCosts
from gateway.guard.agents.turns import Turns
from gateway.guard.budgets.ledger import Ledger
from gateway.guard.budgets.spending import book_apart
from gateway.guard.conversation import askers
from gateway.guard.conversation.conversation import Conversation
from gateway.guard.conversation.history import History
from gateway.guard.conversation.lineage import DOUBT
from gateway.guard.conversation.sources import Sources
from gateway.guard.enforcer import Enforcer
from gateway.guard.holds import holds
from gateway.guard.holds.approvals import Approvals
from gateway.guard.judging.batch import Batch
from gateway.guard.request_state import RequestState
from gateway.model.askers import NOBODY, Asker
from gateway.model.errors import Refused
from gateway.model.items import Item, Observed, Request, Response
from gateway.model.names import DELEGATION
from gateway.model.rulings import Redactor
from gateway.model.sightings import Reported, Sighting, TurnReport
from gateway.model.tools import Tool
from gateway.model.usage import Usage
from gateway.model.verdicts import Finding
from gateway.state.records import AgentCall, AgentSession, AgentTurn, Run, SeenItem, Wait

T = TypeVar("T")

_ALTERED = "upstream showed this call before with another name or other arguments"
_UNRELEASED = Finding("deny", "CALL_UNKNOWN", "The gateway did not release the call that this answers.", "calls.known")


class AgentGuard:
    """In observe mode its methods can raise too, so a caller puts them under `enforcer.guarding`."""

    def __init__(self, enforcer: Enforcer, approvals: Approvals, session_id: str) -> None:
        self.enforcer = enforcer
        self._state = state = enforcer.state
        self._approvals = approvals
        self._id = session_id
        state.store = state.store.of_shared(session_id, lambda tx: {state.principal, *Turns(tx, session_id).owners()})

    async def permits(self, tool: Tool) -> bool:
        """Returns whether policy leaves the tool any caller. Nothing goes on the record."""
        review = await self._state.policy.review(self._state.scene(), [tool])
        return bool(review.tools[0].grant.callers)

    async def known(self) -> AgentSession | None:
        return await self._run(lambda turns: turns.tx.get(AgentSession, turns.id))

    async def container(self) -> str | None:
        known = await self.known()
        return known.container if known else None

    async def describe(self, request: Request, *, claim: bool = False, container: str | None = None) -> AgentSession:
        """Stores the session's settings, as upstream has just shown them. To `claim` it is to give it work.

        A session that is first seen in any other way has a past that the gateway has no record of.
        """
        principal = self._state.principal

        def work(turns: Turns) -> AgentSession:
            new = AgentSession(id=turns.id, principal=principal, labels=[] if claim else [DOUBT], is_unlogged=True)
            session = turns.tx.update(new)
            session.model, session.service_tier = request.model, request.service_tier
            session.fields, session.tools = jsontext.dumps(request.fields), jsontext.dumps(request.tools)
            session.container = container or session.container
            if claim:
                own_id = self._id if "conversation" in self._state.policy.spec.identity.conversation else None
                asker = self._state.audit.asker.inheriting(Asker(conversation_id=own_id))
                askers.claim(turns.tx, askers.of_stored(self._id), principal, asker)
            if claim and session.principal != principal:
                session.earlier.add(session.principal)
                session.principal = principal
            return session

        return await self._run(work)

    async def note(self, **fields: object) -> None:
        """Sets these fields of the session's record."""

        def work(turns: Turns) -> None:
            turns.tx.add(replace(turns.session, **fields))

        await self._run(work)

    async def standings(self, sightings: Sequence[Sighting]) -> list[Standing | None]:
        """Returns the verdicts on record, with None for each that is due."""
        return await self._run(lambda turns: [_look(turns, sighting)[1] for sighting in turns.tx.paced(sightings)])

    async def has_hosted_tools(self) -> bool:
        return await self._run(lambda turns: any(tool.hosted for tool in _tools(turns.session)))

    async def rule(self, sighting: Sighting) -> Standing:
        """Returns the verdict on record, after making one if it is due. This never waits for an approver."""
        while True:
            seen, standing = await self._run(lambda turns: _look(turns, sighting))
            if standing:
                return standing
            call = sighting.call
            if seen and seen.digest != call_digest(call):
                call = replace(call, flaw=_ALTERED)
            state = await self._enter_for_call(sighting)
            batch = await Batch.of(state, _response(state, sighting.turn_id, call))
            await batch.judge()
            step, _ = await type(self.enforcer)(state).rule(AgentCallJudging(state, batch, self._id, sighting, seen))
            if isinstance(step, Wait):
                self._approvals.watch(step)

    async def is_withheld(self, turn_id: str, call_id: str) -> bool:
        call = await self._run(lambda turns: turns.tx.get(AgentCall, turns.call_id(turn_id, call_id)))
        return bool(call and (call.denial or call.wait))

    async def withheld_from(self, turn_id: str) -> bool:
        """Whether any call of this turn's run is kept from the application."""

        def work(turns: Turns) -> bool:
            turn = turns.find(turn_id)
            held = turns.tx.find(AgentTurn, "id", turns.session.held.values())
            return bool(turn and (turns.root(turn).withheld or any(other.root == turn.root for other in held)))

        return await self._run(work)

    async def observe(self, sighting: Sighting) -> None:
        """Count a hosted call, once."""
        call, turn_id = sighting.call, sighting.turn_id

        def look(turns: Turns) -> tuple[bool, str | None]:
            turn = turns.find(turn_id)
            requests = (id for id, alike in (turn.mcp_approvals if turn else {}).items() if alike == likeness(call))
            return turns.tx.get(AgentCall, turns.call_id(turn_id, call.call_id)) is not None, next(requests, None)

        counted, approval_id = await self._run(look)
        while not counted:
            state = await self._enter_for_call(sighting)
            batch = await Batch.of(state, _response(state, turn_id, Observed(call=call, approval_id=approval_id)))
            await batch.hosted.judge()

            def settle(
                turns: Turns, state: RequestState = state, batch: Batch = batch, used: str | None = approval_id
            ) -> None:
                if look(turns) == (False, used):
                    turns.tx.add(AgentCall(id=turns.call_id(turn_id, call.call_id)))
                    turn, ledger = turns.open(turn_id), state.ledger(turns.tx)
                    turn.mcp_approvals.pop(used or "", None)
                    batch.hosted.record(turns.tx, ledger)
                    if sighting.usage != Usage():
                        book_apart(turns.tx, state, ledger, replace(batch.response, usage=sighting.usage))
                    turns.run(turn)
                    if not turn.ended:
                        _check_budgets(turns, turn, state, ledger)

            await self._run(settle)
            counted, approval_id = await self._run(look)

    async def report(self, report: TurnReport) -> None:
        """Book a turn's usage once it has ended, again whenever that changes, and close what it left on hold."""

        def work(turns: Turns) -> None:
            turn = self._open(turns, report.id, live=not report.ended, is_root=report.is_root)
            turns.run(turn)
            TurnCosts(turns, self._state_for).note(turn, report)
            if report.ended:
                turns.end(turn)

        await self._run(work)

    async def expect(self, *, working: bool) -> bool:
        """Book an estimate for work that the session is given, or take it back. Returns whether that is a change."""
        return await self._run(lambda turns: TurnCosts(turns, self._state_for).expect(working=working))

    async def total(self, usage: Usage, turn_ids: Collection[str] | None, *, idle: bool) -> None:
        await self._run(lambda turns: TurnCosts(turns, self._state_for).total(usage, turn_ids, idle=idle))

    async def check(self, reported: Reported) -> Finding | Redactor | None:
        """Returns how a result must change. Raises if the call was never the application's to answer."""
        result = reported.result

        def look(turns: Turns) -> tuple[AgentCall | None, SeenItem | None]:
            call = turns.tx.get(AgentCall, turns.call_id(reported.turn_id, result.call_id))
            return call, turns.tx.get(SeenItem, f"mark_0{call.id}") if call else None

        call, seen = await self._run(look)
        if call is None or call.wait or call.denial:
            refusal = (call and call.denial) or _UNRELEASED
            error = Refused.of(refusal)
            await self._run(lambda turns: self._state.audit.refused(turns.tx, error))
            self.enforcer.refuse(refusal)
        if call is None:
            return None
        # A decision brings the model nothing. The call that it allows is counted when it is seen to have run.
        state = await self._enter(call.turn_id, history=() if result.approves else (result,))
        state.conversation.seen[0] = seen or SeenItem(
            id=f"mark_0{call.id}",
            key=None,
            item_key=None,
            place="",
            run_id=state.run.id,
            seen_at=call.seen_at,
            tool=state.toolbox.name_to_keep(call.tool),
            caller="unknown",
        )
        results = await state.conversation.history.work_on(lambda: Results(state))
        await results.judge()

        def settle(turns: Turns) -> Finding | None:
            turn, ledger = turns.open(call.turn_id), state.ledger(turns.tx)
            root = turns.root(turn)
            turns.owe(call, False)
            if stop := root.stop:
                state.audit.refused(turns.tx, Refused.of(stop))
            elif not _check_budgets(turns, turn, state, ledger):
                results.record(turns.tx, ledger, results.fresh)
                if results.stop:
                    turns.stop(turn, results.stop)
                turns.run(turn)
            return root.stop

        self.enforcer.refuse(await self._run(settle))
        await self._keep_evidence(state.conversation.sources, ())
        await results.rewrite()
        return results.replaced.get(0) or results.redacted.get(0)

    async def hear(self, messages: Sequence[Item]) -> None:
        """Notes the instructions and the user's messages with which the session begins a turn."""
        if self._state.conversation.sources:
            await self._keep_evidence(Sources(self._state.principal, self._state.keys, None), messages)

    async def _keep_evidence(self, sources: Sources | None, messages: Sequence[Item]) -> None:
        def work(turns: Turns) -> None:
            assert sources
            sources.follow(turns.tx, turns.id)
            sources.keep(turns.tx, turns.id)

        if sources:
            await sources.gather(History(messages))
            await self._run(work)

    async def stop_of(self, turn_id: str | None) -> AgentTurn | None:
        """The root of this turn, or of the latest, if its run was stopped."""

        def work(turns: Turns) -> AgentTurn | None:
            turn = turns.find(turn_id) if turn_id else turns.tx.get(AgentTurn, turns.session.latest or "")
            return root if turn and (root := turns.root(turn)).stop else None

        return await self._run(work)

    async def cancelled(self, turn_id: str) -> None:
        def work(turns: Turns) -> None:
            turns.root(turns.open(turn_id)).cancelled = True

        await self._run(work)

    async def owed(self, sighting: Sighting) -> AgentCall | None:
        """The call's record, if upstream has yet to hear of its denial."""

        def work(turns: Turns) -> AgentCall | None:
            call, turn = turns.tx.get(AgentCall, record_id(turns, sighting)), turns.open(sighting.turn_id)
            return call if call and call.denial and not (call.answered or turn.ended or turns.root(turn).stop) else None

        return await self._run(work)

    async def answered(self, sighting: Sighting, call: AgentCall) -> None:
        def work(turns: Turns) -> None:
            turns.tx.update(call).answered = True
            turns.owe(call, False)

        await self._run(work)

    async def abandon(self, held: Collection[str]) -> None:
        """Gives up these calls of `AgentSession.held`."""

        def work(turns: Turns) -> None:
            for call in held:
                turns.abandon(call)

        await self._run(work)

    async def _enter_for_call(self, sighting: Sighting) -> RequestState:
        """The turn's tools go on the record before its first call, as any run's do, so that it can be replayed."""
        state = await self._enter(sighting.turn_id, live=sighting.live)
        await state.renew_policy()
        state.postponed = (await ToolReview.of(state, state.request.tools)).record
        return state

    async def _enter(self, turn_id: str, *, live: bool = False, history: tuple[Item, ...] = ()) -> RequestState:
        def work(turns: Turns) -> RequestState:
            state = self._state_for(turns, turn := self._open(turns, turn_id, live=live), history)
            state.conversation.record(turns.tx, state.run)
            turns.run(turn)
            if sources := state.conversation.sources:
                sources.follow(turns.tx, turns.id)
            TurnCosts(turns, self._state_for).spare(state)
            return state

        return await self._run(work)

    def _open(self, turns: Turns, turn_id: str, *, live: bool, is_root: bool | None = None) -> AgentTurn:
        if is_root is None:
            # A call does not say whose turn it is in, and upstream's list of turns has been read by now.
            is_root = all(tool.name != DELEGATION for tool in _tools(turns.session))
        turn = turns.open(turn_id, is_root=is_root)
        if live and turn.root == turn.id and not turn.ended:
            turns.session.latest = turn.id
        return turn

    def _state_for(self, turns: Turns, turn: AgentTurn | None, history: tuple[Item, ...] = ()) -> RequestState:
        """Returns a request's state on behalf of the turn's owner, or the session's, who need not be the reader."""
        session = turns.session
        principal = (turn or session).principal
        request = Request(
            model=session.model,
            store=True,
            service_tier=session.service_tier,
            fields=jsontext.loads(session.fields),
            tools=_tools(session),
            history=history,
        )
        conversation = Conversation(principal, request)
        conversation.lineage.session = turns.id
        state = dataclasses.replace(
            self._state,
            audit=dataclasses.replace(self._state.audit, principal=principal),
            principal=principal,
            request=request,
            conversation=conversation,
            run=turns.run(turn) if turn else Run(id=OF_A_SESSION + turns.id, started_at=turns.tx.now),
            toolbox=Toolbox(request),
            programs={},
        )
        # A turn is for whoever last gave the session work when it was first seen. A reader only fills in the gaps.
        asker = askers.recall(turns.tx, askers.of_run(state.run.id)) if turn else NOBODY
        asker = asker or askers.recall(turns.tx, askers.of_stored(self._id))
        state.identify(asker.inheriting(self._state.audit.asker) if principal == self._state.principal else asker)
        return state

    async def _run(self, work: Callable[[Turns], T]) -> T:
        await asyncio.sleep(0)  # A pause of many calls is many short transactions, none of which would give way.
        return await self._state.store.run(lambda tx: work(Turns(tx, self._id)))


def _look(turns: Turns, sighting: Sighting) -> tuple[AgentCall | None, Standing | None]:
    """Returns no standing if a verdict is due: the call is new, its hold has closed, or it has been altered."""
    call = turns.tx.get(AgentCall, record_id(turns, sighting))
    if call is None:
        return None, None
    wait = holds.still_open(turns.tx, call.wait) if call.wait else None
    if not call.denial and (call.digest != call_digest(sighting.call) or (call.wait and not wait)):
        return copy.copy(call), None
    return call, Standing(sighting, call.denial, wait, turns.root(turns.open(sighting.turn_id)).stop)


def _check_budgets(turns: Turns, turn: AgentTurn, state: RequestState, ledger: Ledger) -> bool:
    """Whether the run is stopped. Upstream is never asked to go on here, so not asking is no way to end a turn."""
    hosted = any(tool.hosted for tool in state.request.tools)
    if not turns.root(turn).stop and (excess := ledger.overspent(None, hosted=hosted)):
        state.audit.refused(turns.tx, Refused.of(excess))
        if state.enforcing:
            turns.stop(turn, excess)
    return turns.root(turn).stop is not None


def _tools(session: AgentSession) -> tuple[Tool, ...]:
    tools = msgspec.convert(jsontext.loads(session.tools), tuple[Tool, ...])
    if session.programs_linger:
        return tuple(replace(tool, callers=("direct", "programmatic")) for tool in tools)
    return tools


def _response(state: RequestState, turn_id: str, *output: Item) -> Response:
    return Response(id=turn_id, model=state.request.model, status="in_progress", output=output)
