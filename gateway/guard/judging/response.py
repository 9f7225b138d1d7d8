"""What is particular to judging a whole upstream response: it is booked, it counts once, and it joins a reply."""

import time
from collections.abc import Sequence
from functools import partial

from gateway.facts.offloading import slices
from gateway.guard.budgets.spending import book_response, withdraw
from gateway.guard.conversation.recorder import ReplyRecorder
from gateway.guard.holds import holds
from gateway.guard.judging.batch import Batch
from gateway.guard.judging.repeats import Repeat
from gateway.guard.judging.settlement import Judging, Terms
from gateway.guard.judging.verdict_log import VerdictLog
from gateway.guard.request_state import RequestState
from gateway.model.rulings import Answers, Ruling
from gateway.model.verdicts import Finding
from gateway.state.records import Wait
from gateway.state.transaction import Transaction, Writing


class ResponseJudging(Judging):
    def __init__(self, state: RequestState, batch: Batch, recorder: ReplyRecorder, until: float) -> None:
        """`until` is when the application will stop waiting."""
        self.batch = batch
        self.after = state.job.wait if state.job else None
        """The id of the wait whose holds have closed."""
        self._state = state
        self._recorder = recorder
        self._repeat = Repeat(state, batch)
        self._log = VerdictLog(state, batch)
        timeout = state.policy.background_timeout if state.job else state.policy.approval_timeout
        if any(pending.call.program_id and not pending.carrier for pending in batch.calls):
            timeout = min(timeout, state.audit.vendor.longest_pause)
        self._holds_expire_at = min(time.time() + timeout, until)

    def begin(self, tx: Transaction) -> Terms | None:
        state = self._state
        if self.after:
            holds.resume(tx, state, self.batch, self.after)
            return Terms(self._holds_expire_at)
        if self._repeat.reuse(tx):
            withdraw(tx, state)
            return None
        return Terms(self._holds_expire_at, book_response(tx, state, state.ledger(tx), self.batch))

    def wait(self, tx: Transaction, wait: Wait) -> None:
        self._recorder.withhold(tx, self.batch.response, holds.ABANDONED)
        if job := self._state.job:
            wait.durable, tx.add(job).wait = True, wait.id

    def end(self, tx: Transaction, answers: Answers, stop: Finding | None) -> Ruling:
        """A large response is written in later transactions, so that its client's other requests need not wait.

        A call's event comes before the record that shows it to later reads, and the reply and the job come last.
        """
        state, repeat = self._state, self._repeat
        writings: list[Writing] = []
        if not repeat.is_logged:
            writings += [partial(self._write_log, part=part) for part in slices(range(len(self.batch.calls)))]
            writings.append(partial(self._close_log, stop=stop))
        stop = stop if state.enforcing else None
        ruling, recording = self._recorder.prepare(self.batch.response, answers, stop)
        writings += recording
        # An approval is used up by now, so what it releases must be committed with it.
        if self.after or not self.batch.is_large:
            for writing in writings:
                writing(tx)
            return ruling
        if stop:
            self._recorder.bar(tx, self.batch.response.id, stop)
        else:
            repeat.save_unfinished(tx)
        # So no stop is off the record, and the log has batches in the order in which they were charged.
        first, *self.later = writings
        first(tx)
        return ruling

    def _write_log(self, tx: Transaction, part: Sequence[int]) -> None:
        self._log.write(tx, [self.batch.calls[at] for at in self._repeat.claim(tx, part)])

    def _close_log(self, tx: Transaction, stop: Finding | None) -> None:
        self._log.close(tx, stop)
        if not (stop and self._state.enforcing):
            self._repeat.save(tx)
