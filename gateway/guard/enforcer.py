"""One request under guard: it is admitted, and then each response that upstream gives for it is judged."""

import asyncio
import math
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TypeVar

from msgspec.structs import replace

from gateway.facts.offloading import give_way, run_by_size
from gateway.guard.admission.admitting import Admitting, refusal
from gateway.guard.admission.claiming import Claiming
from gateway.guard.budgets import spending
from gateway.guard.budgets.billing import Billing
from gateway.guard.budgets.excess import error_of
from gateway.guard.conversation.recorder import ReplyRecorder
from gateway.guard.judging.batch import Batch
from gateway.guard.judging.response import ResponseJudging
from gateway.guard.judging.settlement import Judging, Settlement
from gateway.guard.request_state import RequestState
from gateway.model.errors import Unavailable
from gateway.model.items import Response
from gateway.model.rulings import Admission, Answers, Ruling
from gateway.model.verdicts import Finding
from gateway.state.records import Wait
from gateway.state.transaction import Transaction

T = TypeVar("T")

_MOST_ROUNDS = 2000
"""Of upstream responses for one request. Approvals that the gateway gives itself are no denials, so no other limit need
end them."""
_LARGE = 64 * 2**10
"""A batch of more bytes than this is digested on a thread."""
_ENDLESS = Finding("stop", "CALL_BUDGET_EXCEEDED", f"This request has had its {_MOST_ROUNDS} responses.", "rounds")
LOST = Finding("deny", "RESPONSE_LOST", "The application never received this call.", "conversation")


class Enforcer:
    """Every API and transport gets its verdicts here. It never waits for a person: its caller does that.

    Each method returns once its verdicts and their audit events are committed. A stop raises `Refused`.
    """

    enforcing = True

    def __init__(self, state: RequestState) -> None:
        self.state = state
        self.recorder = ReplyRecorder(state)
        self.claiming = Claiming(state)
        self.billing = Billing(state, self.guarding)
        self._judging: ResponseJudging | None = None

    async def admit(self, *, will_close: bool = False, runs_calls: bool = True) -> Admission:
        """Reviews the tools, checks the results, and finds the hidden calls.

        A caller that `will_close` the enforcer lets a review that changes no budget share the next commit. Unless
        upstream `runs_calls` for this request, its MCP approvals are not claimed.
        """
        async with self.claiming.unless_refused():
            self.state.store.backlog.require_room()
            admission = await self._admit(Admitting(self.state, self.claiming, will_close, runs_calls))
        await self.claiming.drop(admission.replaced)
        return admission

    async def judge(self, response: Response, duration: float, until: float = math.inf) -> Ruling | Wait:
        """`until` is when the application will stop waiting, and so the latest that a hold can expire."""
        state, paused = self.state, dict(self.state.programs)
        batch = await Batch.of(state, response, duration)
        try:
            await batch.judge()
        except Unavailable:
            state.programs = paused
            await self.write_off(response, duration, judged_later=state.job is not None)
            raise
        self._judging = await run_by_size(
            batch.size, lambda: ResponseJudging(state, batch, self.recorder, until), _LARGE
        )
        return await self._conclude(self._judging)

    async def rejudge(self, wait: Wait) -> Ruling | Wait:
        """The wait's holds have closed. An approval is no pass: policy is asked again, about the run as it stands."""
        assert self._judging
        await self.state.store.run(lambda tx: self.state.refresh(tx, wait))
        await self._judging.batch.judge_calls([])
        self._judging.after = wait.id
        return await self._conclude(self._judging)

    async def rule(self, judging: Judging) -> tuple[Ruling | Wait, Finding | None]:
        """Takes a batch that policy has seen to its ruling or its wait. Also returns any stop."""

        def work(tx: Transaction) -> tuple[Ruling | Wait, Finding | None]:
            stop = None
            if terms := judging.begin(tx):
                settlement = Settlement(tx, self.state, judging.batch, terms, holding=self.enforcing)
                if settlement.must_wait:
                    judging.wait(tx, wait := settlement.open_wait())
                    return wait, None
                settlement.close()
                stop = settlement.stop
            return judging.end(tx, self._withheld(judging.batch), stop), stop

        async def commit() -> tuple[Ruling | Wait, Finding | None]:
            outcome = await self.state.store.run(work)
            later, judging.later = judging.later, ()  # They refer to it, and a cycle would outlast the request.
            for writing in later:
                await give_way()
                await self.state.store.run(writing)
            return outcome

        return await (_to_its_end(asyncio.create_task(commit())) if judging.batch.is_large else commit())

    async def readmit(self) -> None:
        """Checks the budgets before the gateway itself asks upstream again."""
        state = self.state

        def work(tx: Transaction) -> Finding | None:
            if found := refusal(tx, state, state.ledger(tx), _ENDLESS if state.round >= _MOST_ROUNDS else None):
                self.recorder.stop(tx, found)
            return found

        self.refuse(await state.store.run(work))
        state.round += 1
        await self.claiming.claim_own()

    async def write_off(
        self, response: Response, duration: float, *, ended: bool = True, judged_later: bool = False
    ) -> None:
        """Books a response that goes to nobody. None of its calls is judged or released, unless by a later read."""
        state = self.state
        hosted = (await Batch.of(state, replace(response, output=()) if judged_later else response)).hosted
        with suppress(Unavailable):
            await hosted.judge()

        def work(tx: Transaction) -> None:
            ledger = state.ledger(tx)
            hosted.record(tx, ledger)
            spending.book(tx, state, ledger, response, duration, whole=ended)
            self.recorder.note_lost(tx, response)
            if ended and self.enforcing and not judged_later:
                self.recorder.withhold(tx, response, LOST)

        await state.store.run(work)

    async def added_to(self, conversation: str) -> None:
        """Upstream has put the request's items in this conversation."""

        def work(tx: Transaction) -> None:
            self.recorder.note_added(tx, conversation)
            self.claiming.note_written(tx, conversation)

        with self.guarding():
            await self.state.store.run(work)

    async def aclose(self) -> None:
        if self.state.postponed:
            with suppress(Unavailable):
                await self.state.store.run(self.state.ledger)

    def output_room(self) -> float:
        """A program's output above this many bytes will be stopped, so a stream should not show it first."""
        return self.state.output_room

    def refuse(self, stop: Finding | None) -> None:
        if stop:
            raise error_of(stop)

    @staticmethod  # Bound, it would tie the request into a cycle, and its history would outlast it.
    def guarding() -> AbstractContextManager[None]:
        """Marks work whose failure ends the request, unless the gateway only observes."""
        return nullcontext()

    async def _admit(self, admitting: Admitting) -> Admission:
        self.refuse(await admitting.run())
        return await admitting.narrowed()

    async def _conclude(self, judging: ResponseJudging) -> Ruling | Wait:
        step, stop = await self.rule(judging)
        self.refuse(stop)
        return step if isinstance(step, Wait) else await self.claiming.without_spent(judging.batch.response, step)

    def _withheld(self, batch: Batch) -> Answers:
        return batch.answers()


async def _to_its_end(task: asyncio.Task[T]) -> T:
    """A cancellation waits for all the commits, as it would for one, or a revoked key would cut the log short."""
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise
