"""Puts a batch through `settle` inside one transaction, and its verdicts on the accounts."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from gateway.guard import programs
from gateway.guard.budgets.ledger import ONE, ZERO
from gateway.guard.holds import holds
from gateway.guard.judging.batch import Batch
from gateway.guard.judging.pending import Pending
from gateway.guard.judging.verdict_log import VerdictLog
from gateway.guard.request_state import RequestState
from gateway.guard.settle import Ask, HoldRoom, Outcome
from gateway.model.rulings import Answers, Ruling
from gateway.model.verdicts import Finding
from gateway.policy.client_programs import name_of
from gateway.state.records import ProgramRecord, Wait
from gateway.state.transaction import Transaction, Writing

_UNKNOWN_PROGRAM = Finding(
    "stop",
    "UNKNOWN_PROGRAM",
    "The gateway has no record of the program that made this call. Start a new conversation.",
    "programs.known",
)


class Terms(NamedTuple):
    """What a batch is settled under."""

    holds_expire_at: float
    stop: Finding | None = None
    is_new_round: bool = True
    """False if its denials join others that upstream has yet to be told of."""


class Judging(Protocol):
    """What is particular to a whole response, or to one call of an agent. Its methods share one transaction."""

    batch: Batch
    later: Sequence[Writing] = ()
    """What `end` has left for a transaction each. The ruling holds only once all of them are committed."""

    def begin(self, tx: Transaction) -> Terms | None:
        """Returns None if the batch has had its verdicts before."""

    def wait(self, tx: Transaction, wait: Wait) -> None:
        """Notes that the batch waits on its holds."""

    def end(self, tx: Transaction, answers: Answers, stop: Finding | None) -> Ruling:
        """Logs the verdicts, and notes what the application gets."""


class Settlement:
    def __init__(self, tx: Transaction, state: RequestState, batch: Batch, terms: Terms, *, holding: bool) -> None:
        """Gives each call its finding, and charges those that may be released. Unless `holding`, no call waits."""
        self._tx = tx
        self._state = state
        self._batch = batch
        self._terms = terms
        self._ledger = ledger = state.ledger(tx)
        self._log = VerdictLog(state, batch)
        self._asks: dict[object, Ask] = {}
        asks = [self._shared_ask(pending) for pending in tx.paced(batch.calls)]
        outcomes, stop, self._denied_rounds = ledger.settle(asks, terms.stop, self._room(holding), tx.paced)
        self.stop = stop and self._explained(stop, asks)
        # Consecutive calls that asked and got the same are charged together, unless they met a limit.
        keys = [at if one.over else (id(ask), one) for at, (ask, one) in enumerate(zip(asks, outcomes, strict=True))]
        for _, (at, *alike) in tx.paced(groupby(range(len(asks)), keys.__getitem__)):
            calls, outcome = batch.calls[at : at + 1 + len(alike)], outcomes[at]
            finding = self.stop if stop and outcome.finding == stop else outcome.finding
            for pending in calls:
                pending.finding = pending.denial if pending.logged else finding
                pending.noted, pending.is_shared = outcome.noted, outcome.is_shared
                pending.over = self._limits_passed(pending, asks[at], outcome) if outcome.over else ()
            self._charge(calls, asks[at], outcome)
        self.must_wait = holding and any(pending.held for pending in batch.calls)

    def open_wait(self) -> Wait:
        """An allowed call does not go on the record yet, because it may never be released."""
        for pending in self._batch.calls:
            if pending.finding and not pending.logged:
                self._log.add(self._tx, pending)
                if pending.finding.verdict != "hold":
                    pending.denial, pending.logged = pending.finding, True
                elif pending.held and (program := self._program_of(pending)):
                    program.verdicts.add("hold")
                    program.held_tools.add(pending.logged_tool)
        self._ledger.keep_until(self._terms.holds_expire_at)
        return holds.open_wait(self._tx, self._state, self._batch, self._ledger.reserved, self._terms.holds_expire_at)

    def close(self) -> None:
        """Notes what the final verdicts mean for later ones. That cannot wait for the log."""
        calls = self._batch.calls
        if any(pending.finding is None for pending in calls):
            # A program's own count stays, because it spins on denials at no cost in tokens.
            self._ledger.run.used.pop("denied_rounds", None)
        self._ledger.apply(self._denied_rounds)
        for pending in calls:
            if pending.finding and pending.finding.verdict != "hold" and (program := self._maker_of(pending)):
                program.had_denial = True
        if self.stop:
            programs.bar(self._state.audit, self._batch.programs(), self.stop)

    def _charge(self, calls: list[Pending], ask: Ask, outcome: Outcome) -> None:
        """Charges calls that cost the same, and notes for the log where each left the budgets."""
        program, count = self._program_of(calls[0]), len(calls)
        own, run, cost = before = self._used(program)
        if outcome.charged:
            self._ledger.apply(ask.charges, refundable=True, times=count)
        elif not self._state.enforcing:
            self._ledger.note_uncharged(program, {"calls": ONE * count, "cost_usd": calls[0].decision.cost_usd * count})
        each = [(now - was) / count for now, was in zip(self._used(program), before, strict=True)]
        for pending in calls:
            own, run, cost = own + each[0], run + each[1], cost + each[2]
            pending.used = int(own) if program else None, int(run), float(cost)

    def _used(self, program: ProgramRecord | None) -> tuple[Decimal, Decimal, Decimal]:
        run = self._ledger.run.used
        return program.used.get("calls", ZERO) if program else ZERO, run.get("calls", ZERO), run.get("cost_usd", ZERO)

    def _limits_passed(self, pending: Pending, ask: Ask, outcome: Outcome) -> tuple[Finding, ...]:
        explained, needed = self._state.audit.explained, self._ledger.needed
        over = tuple(
            explained(one.over, pending.logged_tool, pending.logged_arguments, needed(one))
            for one in ask.charges
            if one.over and one.over in outcome.over
        )
        if holding := [found for found in over if found.verdict == "hold"]:
            # An approver is told of every reason.
            pending.decision = replace(pending.decision, findings=(*pending.decision.findings, *holding))
        return over

    def _explained(self, stop: Finding, asks: list[Ask]) -> Finding:
        """Gives a stop the cause that it has for the call that brought it about, since every call will show it."""
        if stop.rule == "max_denied_rounds":
            full = [one for one in self._denied_rounds if f"after {one.limit} " in stop.message]
            scope = "program" if any(one.scope == "program" for one in full) else "direct"
            return replace(stop, cause=self._state.audit.explained(replace(stop, rule=f"{stop.rule}.{scope}")).cause)
        for pending, ask in zip(self._batch.calls, asks, strict=True):
            if any(one and one.message == stop.message for one in (*ask.findings, *(c.over for c in ask.charges))):
                return self._state.audit.explained(stop, pending.logged_tool)
        carried = (pending for pending in self._batch.calls if pending.carrier)
        return self._state.audit.explained(self._log.of_another(stop, carried))

    def _shared_ask(self, pending: Pending) -> Ask:
        """Most calls of a large batch ask the same."""
        call = pending.call
        own = pending.index if pending.carries or pending.carrier else None
        key = own, id(pending.decision), pending.denial, pending.approved, call.program_id, call.caller, call.answerable
        return self._asks.get(key) or self._asks.setdefault(key, self._ask(pending))

    def _ask(self, pending: Pending) -> Ask:
        program, call = self._maker_of(pending), pending.call
        carried = self._state.programs.get(call.call_id) if pending.carries else None
        inherited = [found for one in (program, carried) if one for found in (one.objection, one.noted)]
        denied_round = self._ledger.denied_round(program, is_new=self._terms.is_new_round)
        unknown = _UNKNOWN_PROGRAM if program is None and call.caller == "programmatic" else None
        return Ask(
            findings=[*filter(None, (*inherited, pending.denial, *pending.decision.findings, unknown))],
            charges=self._ledger.call_charges(program, pending.decision),
            approved=pending.approved,
            answerable=call.answerable,
            denied_round=None if pending.carrier else denied_round,
            carries=len(pending.carries.calls) if pending.carries else 0,
            name=name_of(call) if pending.carrier else "",
        )

    def _room(self, holding: bool) -> HoldRoom | None:
        asks = self._asks.values()
        found = (finding for ask in asks for finding in (*ask.findings, *(charge.over for charge in ask.charges)))
        if holding and any(finding and finding.verdict == "hold" for finding in found):
            return holds.room(self._tx, self._state, len(self._batch.calls), self._terms.holds_expire_at)
        return None

    def _program_of(self, pending: Pending) -> ProgramRecord | None:
        return self._state.programs.get(pending.program_id or "")

    def _maker_of(self, pending: Pending) -> ProgramRecord | None:
        return self._state.programs.get(pending.call.program_id or "")
