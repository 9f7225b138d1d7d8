"""Puts a batch through `settle` inside one transaction, and its verdicts on the accounts and in the log."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from gateway.audit.events import CallDecided
from gateway.audit.sanitise import clean, clean_message
from gateway.guard import programs
from gateway.guard.audit_context import code_of, verdict_of
from gateway.guard.budgets.ledger import ONE, ZERO
from gateway.guard.holds import fates, holds
from gateway.guard.judging.batch import Batch
from gateway.guard.judging.pending import Pending
from gateway.guard.request_state import RequestState
from gateway.guard.settle import Ask, HoldRoom
from gateway.model.rulings import Answers, Ruling
from gateway.model.verdicts import Finding
from gateway.policy.client_programs import name_of
from gateway.state.records import ProgramRecord, Wait
from gateway.state.transaction import Transaction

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
    """What is particular to a whole response, or to one call of an agent. It all runs in one transaction."""

    batch: Batch

    def begin(self, tx: Transaction) -> Terms | None:
        """Returns None if the batch has had its verdicts before."""

    def wait(self, tx: Transaction, wait: Wait) -> None:
        """Notes that the batch waits on its holds."""

    def end(self, tx: Transaction, answers: Answers, stop: Finding | None) -> Ruling:
        """Notes what the application gets."""


class Settlement:
    def __init__(self, tx: Transaction, state: RequestState, batch: Batch, terms: Terms, *, holding: bool) -> None:
        """Gives each call its finding, and charges those that may be released. Unless `holding`, no call waits."""
        self._tx = tx
        self._state = state
        self._batch = batch
        self._terms = terms
        self._ledger = ledger = state.ledger(tx)
        self._used: dict[int, tuple[int | None, int, float]] = {}
        self._over: dict[int, list[Finding]] = {}
        self._deciding: dict[str, list[Pending]] = defaultdict(list)
        """The calls that were read from a program and have a finding of their own, by the id of its call."""
        asks = [self._ask(pending) for pending in tx.paced(batch.calls)]
        outcomes, stop, self._denied_rounds = ledger.settle(asks, terms.stop, self._room(asks, holding), tx.paced)
        self.stop = stop and self._explained(stop, asks)
        for pending, ask, outcome in tx.paced(zip(batch.calls, asks, outcomes, strict=True)):
            finding = self.stop if stop and outcome.finding == stop else outcome.finding
            pending.finding = pending.denial if pending.logged else finding
            pending.noted, pending.is_shared = outcome.noted, outcome.is_shared
            if pending.carrier and not pending.is_shared and (pending.decision.findings or outcome.over):
                self._deciding[pending.carrier.call_id].append(pending)
            over = self._over[pending.index] = [
                state.audit.explained(one.over, pending.logged_tool, pending.logged_arguments, ledger.needed(one))
                for one in (ask.charges if outcome.over else ())
                if one.over and one.over in outcome.over
            ]
            if holding_limits := [found for found in over if found.verdict == "hold"]:
                # An approver is told of every reason.
                pending.decision = replace(pending.decision, findings=(*pending.decision.findings, *holding_limits))
            if outcome.charged:
                ledger.apply(ask.charges, refundable=True)
            elif not state.enforcing:
                ledger.note_uncharged(self._program_of(pending), {"calls": ONE, "cost_usd": pending.decision.cost_usd})
            self._used[pending.index] = self._budget_used(pending)
        self.must_wait = holding and any(pending.held for pending in batch.calls)

    def open_wait(self) -> Wait:
        """An allowed call does not go on the record yet, because it may never be released."""
        for pending in self._batch.calls:
            if pending.finding and not pending.logged:
                self._log(pending)
                if pending.finding.verdict != "hold":
                    pending.denial, pending.logged = pending.finding, True
                elif pending.held and (program := self._program_of(pending)):
                    program.verdicts.add("hold")
                    program.held_tools.add(pending.logged_tool)
        self._ledger.keep_until(self._terms.holds_expire_at)
        return holds.open_wait(self._tx, self._state, self._batch, self._ledger.reserved, self._terms.holds_expire_at)

    def record(self) -> None:
        """Puts the final verdicts on the record."""
        if any(pending.finding is None for pending in self._batch.calls):
            # A program's own count stays, because it spins on denials at no cost in tokens.
            self._ledger.run.used.pop("denied_rounds", None)
        self._ledger.apply(self._denied_rounds)
        for pending in self._batch.calls:
            if not pending.logged:
                self._log(pending)
            if program := self._maker_of(pending):
                programs.note_call(program, pending.logged_tool, pending.finding)
        if self.stop:
            involved = [program for pending in self._batch.calls if (program := self._program_of(pending))]
            programs.stop(self._tx, self._state.audit, involved, self.stop)
        for pending in self._batch.calls:
            if pending.carries:
                finding = pending.finding and self._of_another(pending.finding, self._deciding[pending.call.call_id])
                finding = finding and self._state.audit.explained(finding, pending.logged_tool)
                programs.hand_over(self._tx, self._state, pending.call.call_id, finding)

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
        return self._state.audit.explained(self._of_another(stop, carried))

    def _of_another(self, shared: Finding, deciding: Iterable[Pending]) -> Finding:
        """Gives the calls of one program the cause of the call that decided for them all."""
        for own in deciding:
            for found in (*self._over.get(own.index, ()), *own.decision.findings):
                if found.message in shared.message and name_of(own.call) in shared.message:
                    return replace(
                        shared, cause=self._state.audit.explained(found, own.logged_tool, own.logged_arguments).cause
                    )
        return shared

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

    def _room(self, asks: list[Ask], holding: bool) -> HoldRoom | None:
        found = (finding for ask in asks for finding in (*ask.findings, *(charge.over for charge in ask.charges)))
        if holding and any(finding and finding.verdict == "hold" for finding in found):
            return holds.room(self._tx, self._state, len(asks), self._terms.holds_expire_at)
        return None

    def _log(self, pending: Pending) -> None:
        call, finding, program = pending.call, pending.finding or pending.noted, self._program_of(pending)
        program_calls, run_calls, run_cost = self._used[pending.index]
        limit = self._ledger.limits.budgets["program"].get("calls") if program else None
        rules = [found.rule for found in (*([finding] if finding else []), *pending.decision.findings)]
        event = CallDecided(
            enforced=finding is None or finding.enforced,
            response_id=clean(self._batch.response.id),
            call_id=pending.logged_id,
            tool=pending.logged_tool,
            caller=call.caller,
            answerable=call.answerable,
            verdict=verdict_of(finding),
            code=code_of(finding),
            message=clean_message(finding.message) if finding else None,
            rules=tuple(dict.fromkeys(rules)),
            arguments=pending.logged_arguments or None,
            origins=pending.origins.logged,
            sources=pending.origins.sources,
            labelled_destination=pending.origins.labelled_destination,
            program_id=clean(call.program_id) if call.program_id and not program else None,
            program_calls=program_calls,
            program_calls_limit=None if limit is None else int(limit),
            run_calls=run_calls,
            run_cost_usd=run_cost,
            tool_cost_usd=float(0 if pending.finding and self._state.enforcing else pending.decision.cost_usd),
        )
        because = []
        if finding:
            others = (*pending.decision.findings, *self._over[pending.index])
            first = finding
            if pending.is_shared:
                first = self._of_another(finding, self._deciding[(pending.carrier or call).call_id])
            alike = (first, *(one for one in others if one.enforced == finding.enforced))
            because = [pending.explained.get(one, one) for one in alike]
        self._state.audit.add(self._tx, event, program, because)
        fates.note_verdict(self._tx, pending)
        if program:
            programs.count(program, event)

    def _program_of(self, pending: Pending) -> ProgramRecord | None:
        return self._state.programs.get(pending.program_id or "")

    def _maker_of(self, pending: Pending) -> ProgramRecord | None:
        return self._state.programs.get(pending.call.program_id or "")

    def _budget_used(self, pending: Pending) -> tuple[int | None, int, float]:
        program, run = self._program_of(pending), self._ledger.run.used
        program_calls = int(program.used.get("calls", ZERO)) if program else None
        return program_calls, int(run.get("calls", ZERO)), float(run.get("cost_usd", ZERO))
