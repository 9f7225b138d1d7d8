"""The steps of one request's admission, in their order, and the one test of whether upstream may be asked."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest

from msgspec.structs import replace

from gateway.facts.offloading import give_way, run_by_size, slices
from gateway.guard import identity, programs
from gateway.guard.admission.adoption import Adopted, Adoption
from gateway.guard.admission.claiming import Claiming
from gateway.guard.admission.results import Fresh, Results
from gateway.guard.admission.tools import ToolReview
from gateway.guard.budgets.excess import Throttled, error_of
from gateway.guard.budgets.ledger import Ledger
from gateway.guard.conversation import runs
from gateway.guard.request_state import RequestState
from gateway.model.errors import Refused
from gateway.model.meters import OF_REQUESTS
from gateway.model.rulings import Admission
from gateway.model.verdicts import Finding, strictest
from gateway.state.records import ProgramRecord, Record
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_FEW_PARTS = 2000
"""Among this many items and hidden calls, the places of the calls are found on the event loop."""


class Admitting:
    def __init__(self, state: RequestState, claiming: Claiming, will_close: bool, runs_calls: bool) -> None:
        self._state = state
        self._claiming = claiming
        self._will_close = will_close
        self._runs_calls = runs_calls
        self._results: Results | None = None
        self._review: ToolReview | None = None

    async def run(self) -> Finding | None:
        """Returns the reason to refuse the request, which is on the record by then."""
        state, history = self._state, self._state.conversation.history
        await self._recall()
        await state.renew_policy()
        # A call or a program that has no record is parsed, which may take long however short the history is.
        is_known = state.conversation.seen.keys() >= {*history.calls, *history.programs}
        work_on = history.work_on if is_known else asyncio.to_thread
        adoption, results = await work_on(lambda: (Adoption(state, time.time()), Results(state)))
        self._results = results
        review = self._review = await ToolReview.of_request(state)
        ruled = await state.policy.admit(state.scene(), [*state.toolbox.declared.values()])
        adopted = await self._record_surplus(review, adoption)
        await adoption.judge(adopted)
        await results.judge()  # Only now is it known what an adopted program calls.
        first, *later = slices(results.fresh)
        # Upstream must not run a tool off the record, nor be paid while the store cannot book the cost.
        can_wait = self._will_close and not (state.toolbox.has_hosted() or state.store.backlog.is_stalled)
        can_wait &= not any(meter.counter in OF_REQUESTS for meter in state.policy.limits.meters)

        def work(tx: Transaction) -> Finding | None:
            adoption.count_again(ledger := state.ledger(tx))
            found = state.blocks.on_request(state.audit) or identity.missing(state.policy.spec.identity, state.asker)
            found = found or review.refusal() or strictest(ruled)
            found = found or state.conversation.stop(ledger.run) or self._claiming.refusal
            has_news = bool(ruled) or adoption.has_news() or results.has_news()
            if can_wait and not (found or has_news or state.programs or _overspent(state, ledger, None)):
                state.output_room, state.postponed = ledger.room("output_bytes"), review.record
                tx.discard()
                return None
            review.record(tx)
            for noted in (one for one in ruled if not one.enforced):
                state.audit.refused(tx, Refused.of(noted), enforced=False)
            adoption.record(tx, ledger, adopted)
            found = refusal(tx, state, ledger, found, is_new=not state.conversation.is_unasked)
            return self._check(tx, ledger, results, first, found)

        def go_on(tx: Transaction, part: Sequence[Fresh], found: Finding | None) -> Finding | None:
            return self._check(tx, state.ledger(tx), results, part, found)

        found = await state.store.run(work)
        while later and not (found and state.enforcing):
            await give_way()
            found = await state.store.run(partial(go_on, part=later.pop(0), found=found))
        if (sources := state.conversation.sources) and not (found and state.enforcing):
            await sources.gather(history, state.conversation.quoting)
        return found

    async def edits(self) -> Admission:
        """Returns what keeps the history as upstream must have it, as far as that is known."""
        conversation = self._state.conversation
        hidden = len(conversation.hidden_calls)
        parts = hidden and hidden + len(conversation.history.items)
        restored = await run_by_size(parts, conversation.restorations, _FEW_PARTS)
        edits = Admission(restored=restored, previous_id=conversation.upstream_previous_id())
        if results := self._results:
            await results.rewrite()
            return replace(edits, replaced=results.replaced, redacted=results.redacted, reworded=results.reworded)
        return edits

    async def narrowed(self) -> Admission:
        """Returns those edits, and what the review left of the tools."""
        assert self._review
        state, grants = self._state, self._review.grants()
        return replace(
            await self.edits(),
            grants=grants,
            offered=self._review.offered() if grants or state.request.references else {},
            needs_usage=state.policy.limits.weighs("cost_usd", "tokens"),
        )

    async def _recall(self) -> None:
        state, conversation = self._state, self._state.conversation

        def load(tx: Transaction) -> None:
            state.run, state.programs = conversation.load(tx, state.policy)

        def claim(tx: Transaction) -> None:
            conversation.load_approvals(tx)
            if self._runs_calls:
                self._claiming.claim_due(tx)

        def both(tx: Transaction) -> None:
            load(tx)
            claim(tx)

        if await conversation.history.work_on(conversation.read):
            if conversation.history.is_long:
                await _read_unlocked(state.store, load)
            await state.store.run(claim if conversation.history.is_long else both)
            self._claiming.committed()
        state.identify(conversation.asker)
        state.toolbox.inherit(conversation.unseen)

    async def _record_surplus(self, review: ToolReview, adoption: Adoption) -> Sequence[Adopted]:
        """Records tools and adopted items a slice at a time, and returns the last slice, which it leaves."""
        state = self._state

        def record(tx: Transaction, tools: Sequence[str] = (), adopted: Sequence[Adopted] = ()) -> None:
            adoption.count_again(ledger := state.ledger(tx))
            review.record(tx, tools)
            adoption.record(tx, ledger, adopted)

        *earlier, last = slices(adoption.adopted)
        tools = slices(review.unrecorded())[:-1]
        for names, adopted in zip_longest(tools, earlier, fillvalue=()):
            await adoption.judge(adopted)
            await state.store.run(partial(record, tools=names, adopted=adopted))
            await give_way()
        return last

    def _check(
        self, tx: Transaction, ledger: Ledger, results: Results, part: Sequence[Fresh], found: Finding | None
    ) -> Finding | None:
        """Records these results unless the request is refused already, and ends the run of one that is refused."""
        state = self._state
        if found is None or not state.enforcing:
            results.record(tx, ledger, part)
        if found is None and results.stop:
            state.audit.refused(tx, Refused.of(results.stop))
        ends_run = (found or results.stop) and not isinstance(found, Throttled)
        if ends_run and state.enforcing and state.conversation.drives_run:
            runs.stop(ledger.run, state.conversation.said, None if found else results.stop)
        return found or results.stop


async def _read_unlocked(store: Store, read: Callable[[Transaction], None]) -> None:
    """Runs a long look-up that holds up none of the principal's other requests, and then keeps its records alive."""

    def work(tx: Transaction) -> list[Record]:
        read(tx)
        return tx.discard()

    def touch(tx: Transaction, records: Sequence[Record]) -> None:
        for record in records:
            tx.get(type(record), record.id)

    for part in filter(None, slices(await store.apart().run(work))):
        await store.run(partial(touch, records=part))
        await give_way()


def refusal(
    tx: Transaction, state: RequestState, ledger: Ledger, found: Finding | None, *, is_new: bool = False
) -> Finding | None:
    """Records why upstream must not be asked: what was found, a block, a stopped program, a budget or a limit."""
    state.output_room = ledger.room("output_bytes")
    culprit: ProgramRecord | None = None
    found = found or state.blocks.on_request(state.audit) or _overspent(state, ledger, None)
    for program in state.programs.values():
        if found is None and program.status != "stopped" and (excess := _overspent(state, ledger, program)):
            found, culprit = excess, program
            programs.stop(tx, state.audit, [program], excess)
        elif program.objection and program.objection.verdict == "stop":
            message = f"This request would resume a program that was stopped. {program.objection.message}"
            found, culprit = replace(program.objection, message=message), program
    if found is None and state.request.generates:
        found = _hosted_excess(state, ledger) or ledger.admit(state.asker, is_new=is_new)
    if found:
        found = state.audit.explained(found)
        state.audit.refused(tx, error_of(found), culprit)
    return found


def _hosted_excess(state: RequestState, ledger: Ledger) -> Finding | None:
    """An MCP server is left out, because each of its calls waits for a verdict."""
    policy = state.policy
    for tool in state.toolbox.declared.values() if policy.limits.meters else ():
        meters = policy.meters.of_tool(state.principal, tool.name)
        key = policy.documents.keys.resolve(tool.name)
        is_observed = key and policy.spec.tools[key].mode == "observe"
        is_offered = tool.hosted and tool.kind == "builtin" and state.toolbox.offered.get(tool.name)
        if is_offered and not is_observed and (found := ledger.admit_hosted(state.asker, tool.name, meters)):
            return found
    return None


def _overspent(state: RequestState, ledger: Ledger, program: ProgramRecord | None) -> Finding | None:
    """A spent budget is no reason to refuse what costs nothing."""
    return ledger.overspent(program, hosted=state.toolbox.has_hosted()) if state.request.generates else None
