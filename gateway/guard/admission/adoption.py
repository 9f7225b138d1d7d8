"""Takes in the calls and programs that the store has no record of, so that losing state buys no fresh budget."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from msgspec.structs import replace

from gateway.audit.sanitise import clean
from gateway.facts.digests import call_digest
from gateway.facts.recent import Recent
from gateway.guard import programs
from gateway.guard.budgets.ledger import ONE, ZERO, Ledger, add
from gateway.guard.conversation import mcp_approvals
from gateway.guard.conversation.anchors import key_for
from gateway.guard.judging.carried import with_inner_calls
from gateway.guard.judging.pending import Pending, read_call
from gateway.guard.request_state import RequestState
from gateway.guard.settle import Charge
from gateway.model.items import Call, Program, ProgramOutput, Result
from gateway.model.verdicts import strictest
from gateway.state.records import ProgramRecord, SeenItem
from gateway.state.transaction import Transaction

_Amounts = tuple[tuple[str, Decimal], ...]

_amounts: Recent[_Amounts] = Recent(10_000)
"""What a call counts against a run follows from the policy, the principal and the call, which make its key."""
_SHORT_KEY = 200


@dataclass(slots=True)
class Adopted:
    """One record to be stored, or one call to be counted, or both."""

    seen: SeenItem
    is_new: bool
    calls: list[Pending]
    """The call, if it is to be counted, and then those that it carries."""
    key: Hashable = None
    """What it counts against a run may be remembered under this."""


class Adoption:
    """The ids of adopted records come from the items, so that two requests that adopt one history agree on them."""

    def __init__(self, state: RequestState, now: float) -> None:
        self.adopted: list[Adopted] = []
        """These are judged and recorded in their order, and may be a slice at a time."""
        self._state = state
        self._programs: list[tuple[ProgramRecord, str]] = []
        self._started: list[programs.Started] = []
        self._recounted: Counter[_Amounts] = Counter()
        conversation, history = state.conversation, state.conversation.history
        known = conversation.seen
        self._approved = [item for at, item in history.observed.items() if item.approval_id and at not in known]
        # Many may bring the same example, so each run that begins with an adopted call counts it.
        again = (at for at in history.calls if at > conversation.turn_start and at in known and not known[at].seen_at)
        unknown = {*history.calls, *history.results, *history.programs, *history.outputs} - known.keys()
        for index in sorted(unknown.union(again if conversation.starts_run else ())):
            if index in known:
                self._recount(index, history.calls[index], known[index])
            elif index in history.call_of:
                known[index] = known[history.call_of[index]]
            elif isinstance(item := history.items[index], Program | ProgramOutput | Call | Result):
                seen = known[index] = self._adopt(index, item, now)
                is_due = index > conversation.turn_start or seen.program or seen.denial
                calls = [read_call(index, item)] if isinstance(item, Call) and is_due else []
                self.adopted.append(Adopted(seen, True, calls))

    def has_news(self) -> bool:
        """Returns whether there is anything to record."""
        return bool(self.adopted or self._approved)

    async def judge(self, part: Sequence[Adopted]) -> None:
        """The calls have run, so their verdicts are of no use. Policy is asked what they count against.

        An MCP call that still waits for approval has not run, and is judged in earnest.
        """
        state, counted = self._state, [one for one in part if one.calls]
        if not self._programs and not counted:
            return
        calls = await with_inner_calls(state, [one.calls[0] for one in counted], 0)
        owners, owner = iter(counted), None
        for pending in calls:
            if owner and pending.carrier:
                owner.calls.append(pending)
            elif (owner := next(owners)) and pending.carries:
                owner.seen.inner = pending.carries.tools
        self._started = await programs.read(state, self._programs)
        new = [programs.facts(program) for program, _ in self._programs]
        facts = {call_id: programs.facts(program) for call_id, program in state.programs.items()}
        cases = [pending.case(state.toolbox, facts.get(pending.call.program_id or "")) for pending in calls]
        judgement = await state.policy.judge(state.scene(), new, cases)
        for (program, _), findings in zip(self._programs, judgement.programs, strict=True):
            programs.note_findings(program, findings)
        for pending, decision in zip(calls, judgement.calls, strict=True):
            pending.decision = decision

    def record(self, tx: Transaction, ledger: Ledger, part: Sequence[Adopted]) -> None:
        """Whatever another request has adopted first is left to it, but for the count of a new run."""
        self._record_once(tx, ledger)
        stored = {seen.id for seen in tx.find(SeenItem, "id", [one.seen.id for one in part if one.is_new])}
        for one in part:
            if one.is_new and one.seen.id not in stored:
                stored.add(tx.add(one.seen).id)
                for pending in one.calls:
                    self._charge(ledger, pending, one.seen)
            elif self._state.conversation.starts_run and not one.seen.denial:
                charges = [charge for pending in one.calls for charge in ledger.call_charges(None, pending.decision)]
                ledger.apply(charges := [charge for charge in charges if charge.scope == "run"])
                # A carried program must be read again, and a `once` counter is named after its run.
                if one.key and not one.calls[0].carries and not any(c.counter.startswith("once:") for c in charges):
                    _amounts.put(one.key, _summed(charges))

    def count_again(self, ledger: Ledger) -> None:
        """Counts the calls whose amounts are remembered. Their run is new, so this needs no commit of its own."""
        while self._recounted:
            amounts, times = self._recounted.popitem()
            add(ledger.run, {counter: amount * times for counter, amount in amounts})

    def _record_once(self, tx: Transaction, ledger: Ledger) -> None:
        """Records what goes with the first slice."""
        state = self._state
        for item in self._approved:
            mcp_approvals.use(tx, state.principal, item.approval_id or "", item.call)
        for started in self._started:
            if state.programs[(program := started.program).call_id] is program:
                ledger.charge(program, {"programs": ONE})
                programs.start(tx, state, started)
        self._approved, self._programs, self._started = [], [], []

    def _charge(self, ledger: Ledger, pending: Pending, seen: SeenItem) -> None:
        owner = self._state.programs.get(pending.call.program_id or "")
        charges = ledger.call_charges(owner, pending.decision)
        if seen.denial:
            finding = strictest(pending.decision.findings) or ledger.reserve(charges)
            seen.denial = finding and replace(finding, verdict="deny")
        else:
            ledger.apply(charges)
        if owner:
            programs.note_call(owner, clean(pending.call.tool), seen.denial)
            owner.had_denial |= seen.denial is not None

    def _recount(self, index: int, call: Call, seen: SeenItem) -> None:
        state = self._state
        said = (call.tool, call.kind, call.flaw, call.arguments)
        is_short = isinstance(call.arguments, str) and len(call.tool) + len(call.arguments) < _SHORT_KEY
        key = state.principal, state.policy.revision, said if is_short else key_for("", "call", repr(said))
        if seen.denial or (amounts := _amounts.get(key)) is None:
            self.adopted.append(Adopted(seen, False, [read_call(index, call)], key))
        else:
            self._recounted[amounts] += 1

    def _adopt(self, index: int, item: Program | ProgramOutput | Call | Result, now: float) -> SeenItem:
        state, anchor = self._state, self._state.conversation.anchors[index]
        digest = call_digest(item) if isinstance(item, Call) else ""
        name = key_for(state.principal, anchor.place, f"{anchor.key}{digest}{state.conversation.tenant_key}")
        seen = SeenItem(
            id=f"mark_0{name}",
            key=anchor.key,
            item_key=anchor.item_key,
            place=anchor.place,
            run_id=state.run.id,
            seen_at=None,
            digest=digest,
            tenant=state.conversation.tenant_key,
        )
        is_approval = item.approves if isinstance(item, Result) else isinstance(item, Call) and item.kind == "mcp"
        if is_approval and item.call_id not in state.conversation.approvals.ran:
            seen.denial = mcp_approvals.UNKNOWN
        ended = state.conversation.history.ended
        if isinstance(item, Program) and item.call_id not in ended and item.call_id not in state.programs:
            program = programs.sight(f"program_0{name}", item, state, now)
            program.had_denial = True
            state.programs[item.call_id] = program
            self._programs.append((program, item.source))
        owner = state.programs.get((item.program_id or "") if isinstance(item, Call) else item.call_id)
        if owner and not isinstance(item, Result):
            seen.program, seen.ends = owner.id, isinstance(item, ProgramOutput)
        if isinstance(item, Call):
            seen.tool, seen.caller = state.toolbox.name_to_keep(item.tool), item.caller
            seen.inner = None if state.policy.documents.client_programs.runs(item.tool, item.kind) else ()
        return seen


def _summed(charges: Iterable[Charge]) -> _Amounts:
    amounts: dict[str, Decimal] = {}
    for charge in charges:
        amounts[charge.counter] = amounts.get(charge.counter, ZERO) + charge.amount
    return tuple(amounts.items())
