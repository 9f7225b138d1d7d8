"""Recognises a response that upstream serves a second time, so that its calls and its cost count once."""

from gateway.facts import jsontext
from gateway.facts.digests import as_written
from gateway.guard.conversation.anchors import key_for
from gateway.guard.judging.batch import Batch
from gateway.guard.request_state import RequestState
from gateway.model.verdicts import strictest
from gateway.state.records import ProgramRecord, Round, Run
from gateway.state.transaction import Transaction


class Repeat:
    def __init__(self, state: RequestState, batch: Batch) -> None:
        """The round's number and the history's length keep a server that repeats its ids from looping for free."""
        request, response = state.request, batch.response
        calls = [(p.call.call_id, p.call.tool, p.call.program_id, as_written(p.call)) for p in batch.calls]
        sources = [one.program.sha256 for one in batch.started]
        identity = [response.id, request.previous_id, len(request.history), state.round, calls, sources]
        identity += [state.asker.tenant] if state.asker.tenant else []
        self._id = "round_" + key_for(state.principal, "round", jsontext.canonical(identity).decode())
        self._possible = response.id != request.previous_id
        self._state = state
        self._batch = batch

    def reuse(self, tx: Transaction) -> bool:
        """Give the batch its earlier verdicts, unless there are none or today's policy is stricter."""
        earlier = tx.get(Round, self._id) if self._possible else None
        if earlier is None:
            return False
        pairs = list(zip(self._batch.calls, earlier.findings, strict=True))
        run, programs = tx.get(Run, earlier.run_id), tx.find(ProgramRecord, "id", earlier.programs)
        if (
            run is None
            or any(one.program.objection for one in self._batch.started)
            or any(program.status == "stopped" for program in programs)
            or any(strictest(pending.decision.findings) and finding is None for pending, finding in pairs)
        ):
            return False
        self._state.run = run
        self._state.programs = {program.call_id: program for program in programs}
        for pending, finding in pairs:
            pending.finding = finding
        return True

    def save(self, tx: Transaction) -> None:
        state = self._state
        programs = [program.id for program in state.programs.values()]
        tx.add(
            Round(id=self._id, run_id=state.run.id, programs=programs, findings=[p.finding for p in self._batch.calls])
        )
