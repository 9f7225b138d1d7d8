"""Puts a settled batch's verdicts in the log. It decides and charges nothing, so it may span several transactions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from gateway.audit.events import CallDecided
from gateway.audit.sanitise import clean, clean_message
from gateway.guard import programs
from gateway.guard.audit_context import code_of, verdict_of
from gateway.guard.holds import fates
from gateway.guard.judging.batch import Batch
from gateway.guard.judging.pending import Pending
from gateway.guard.request_state import RequestState
from gateway.model.verdicts import Finding
from gateway.policy.client_programs import name_of
from gateway.state.records import ProgramRecord
from gateway.state.transaction import Transaction


class VerdictLog:
    def __init__(self, state: RequestState, batch: Batch) -> None:
        self._state = state
        self._batch = batch

    def write(self, tx: Transaction, calls: Sequence[Pending]) -> None:
        """Puts these final verdicts on the record."""
        for pending in calls:
            if not pending.logged:
                self.add(tx, pending)
            if program := self._open(tx, pending.call.program_id):
                programs.note_call(program, pending.logged_tool, pending.finding)

    def close(self, tx: Transaction, stop: Finding | None) -> None:
        """Ends the programs that the verdicts end, once all of those are written."""
        state, calls = self._state, self._batch.calls
        state.programs = {call_id: tx.update(program) for call_id, program in state.programs.items()}
        if stop:
            programs.stop(tx, state.audit, self._batch.programs(), stop)
        for pending in calls:
            if pending.carries:
                finding = pending.finding and self.of_another(pending.finding, self._deciding[pending.call.call_id])
                finding = finding and state.audit.explained(finding, pending.logged_tool)
                programs.hand_over(tx, state, pending.call.call_id, finding)

    def add(self, tx: Transaction, pending: Pending) -> None:
        call, finding, program = pending.call, pending.finding or pending.noted, self._open(tx, pending.program_id)
        program_calls, run_calls, run_cost = pending.used
        limit = self._state.policy.limits.budgets["program"].get("calls") if program else None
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
            others = (*pending.decision.findings, *pending.over)
            first = finding
            if pending.is_shared:
                first = self.of_another(finding, self._deciding[(pending.carrier or call).call_id])
            alike = (first, *(one for one in others if one.enforced == finding.enforced))
            because = [pending.explained.get(one, one) for one in alike]
        self._state.audit.add(tx, event, program, because)
        fates.note_verdict(tx, pending)
        if program:
            programs.count(program, event)

    def of_another(self, shared: Finding, deciding: Iterable[Pending]) -> Finding:
        """Gives the calls of one program the cause of the call that decided for them all."""
        for own in deciding:
            for found in (*own.over, *own.decision.findings):
                if found.message in shared.message and name_of(own.call) in shared.message:
                    return replace(
                        shared, cause=self._state.audit.explained(found, own.logged_tool, own.logged_arguments).cause
                    )
        return shared

    @cached_property
    def _deciding(self) -> dict[str, list[Pending]]:
        """The calls that were read from a program and have a finding of their own, by the id of its call."""
        deciding = defaultdict(list)
        for pending in self._batch.calls:
            if pending.carrier and not pending.is_shared and (pending.decision.findings or pending.over):
                deciding[pending.carrier.call_id].append(pending)
        return deciding

    def _open(self, tx: Transaction, call_id: str | None) -> ProgramRecord | None:
        known = self._state.programs.get(call_id or "")
        return known and tx.update(known)
