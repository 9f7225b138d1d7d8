"""Recognises a response that upstream serves a second time, so that its calls and its cost count once."""

from collections.abc import Sequence

from gateway.facts import jsontext
from gateway.facts.digests import as_written
from gateway.guard.conversation.anchors import key_for
from gateway.guard.judging.batch import Batch
from gateway.guard.request_state import RequestState
from gateway.model.verdicts import strictest
from gateway.state.records import ProgramRecord, Progress, Round, Run, Unfinished, new_id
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
        self._unfinished_id = f"{self._id}_unfinished"
        self._progress: Progress | None = None
        self.is_logged = False
        """Whether the batch has earlier verdicts, and the log has them all."""

    def reuse(self, tx: Transaction) -> bool:
        """Give the batch its earlier verdicts, unless there are none or today's policy is stricter."""
        earlier = (tx.get(Round, self._id) or self._unfinished(tx)) if self._possible else None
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
        if isinstance(earlier, Unfinished):
            self._take_up(earlier)
        else:
            self.is_logged = True
        return True

    def claim(self, tx: Transaction, part: Sequence[int]) -> Sequence[int]:
        """Returns those of the next calls that are not in the log yet. The caller puts them there."""
        if self._progress is None or not part:
            return part
        progress = tx.update(self._progress)
        logged, progress.logged = progress.logged, max(progress.logged, part[-1] + 1)
        return [at for at in part if at >= logged]

    def save_unfinished(self, tx: Transaction) -> None:
        """The batch is charged. Should it be served again before it is logged, that request will log the rest."""
        if self._progress or self.is_logged:
            return
        calls, self._progress = self._batch.calls, tx.add(Progress(id=new_id("progress")))
        tx.add(
            Unfinished(
                id=self._unfinished_id,
                run_id=self._state.run.id,
                programs=[program.id for program in self._state.programs.values()],
                findings=[p.finding for p in calls],
                details=[(p.noted, p.over, p.used, p.is_shared) for p in calls],
                progress=self._progress.id,
            )
        )

    def save(self, tx: Transaction) -> None:
        state = self._state
        programs = [program.id for program in state.programs.values()]
        tx.add(
            Round(id=self._id, run_id=state.run.id, programs=programs, findings=[p.finding for p in self._batch.calls])
        )
        if self._progress:
            tx.delete(Unfinished, self._unfinished_id)

    def _unfinished(self, tx: Transaction) -> Unfinished | None:
        return tx.get(Unfinished, self._unfinished_id) if self._batch.is_large else None

    def _take_up(self, earlier: Unfinished) -> None:
        state, self._progress = self._state, Progress(id=earlier.progress)
        for pending, details in zip(self._batch.calls, earlier.details, strict=True):
            pending.noted, pending.over, pending.used, pending.is_shared = details
        state.audit.run_id = state.run.id
        state.carried = {call_id: (state.programs[call_id].id, tools) for call_id, (_, tools) in state.carried.items()}
