"""Walks a log, and puts each tool, program, response, call and result to the policy as the guard would have."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from gateway.audit import events
from gateway.facts.offloading import SLICE
from gateway.model.errors import ConfigError, Unavailable
from gateway.workbench.events import Logged
from gateway.workbench.replay.calls import Calls, round_of
from gateway.workbench.replay.judge import Judge
from gateway.workbench.replay.replayed import Replayed
from gateway.workbench.replay.turns import Turns
from gateway.workbench.replay.world import World

_FARTHEST = 10_000
"""The next slice of a batch is looked for among this many events."""


class Traffic:
    def __init__(self, judge: Judge, report: Callable[[Replayed], None]) -> None:
        self.done = False
        """Set it to end the walk early."""
        self._world = world = World(judge)
        self._turns, self._calls = Turns(world, judge, report), Calls(world, judge, report)
        self._batch: list[Logged] = []

    async def walk(self, log: Iterable[Logged]) -> None:
        logged = None
        try:
            for logged in rejoined(log):
                if self._batch and round_of(logged.event) != round_of(self._batch[0].event):
                    await self._flush()
                if self.done:
                    return
                if logged.event.run_id:
                    self._world.recall(logged)
                    await self._step(logged)
            await self._flush()
            await self._calls.finish()
        except Unavailable as error:
            place = f"{logged.line.path}:{logged.line.number}" if logged else "the log"
            raise ConfigError(f"{place}: {error.message} Fix the rule that fails on the event before this.") from None

    async def _step(self, logged: Logged) -> None:
        match event := logged.event:
            case events.CallDecided():
                self._batch.append(logged)
            case events.ResultChecked():
                await self._calls.result(logged, event)
            case events.ToolReviewed():
                await self._turns.tool(logged, event)
            case events.ResponseFinished():
                await self._turns.response(logged, event)
            case events.ResponseAdjusted():
                self._turns.adjustment(logged, event)
            case events.ProgramStarted():
                await self._turns.program_started(logged, event)
            case events.ProgramEnded():
                self._turns.program_ended(logged, event)
            case events.CallObserved():
                await self._calls.hosted(logged, event)
            case events.HoldClosed():
                await self._calls.hold_closed(logged, event)

    async def _flush(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            await self._calls.batch(batch)


def rejoined(log: Iterable[Logged]) -> Iterator[Logged]:
    """A large batch is settled whole and logged in slices. This puts the events that came in between after it."""
    rest, ahead = iter(log), deque[Logged]()

    def take() -> Logged | None:
        return ahead.popleft() if ahead else next(rest, None)

    batch, size = None, 0
    passed: list[Logged] = []
    while (logged := take()) or passed:
        own = round_of(logged.event) if logged else None
        is_another_s = logged and batch and logged.event.request_id != batch[0]
        if logged and is_another_s and size % SLICE == 0 and len(passed) < _FARTHEST:
            passed.append(logged)
        elif passed and own != batch:
            ahead.extendleft(reversed([*passed, logged] if logged else passed))
            batch, passed = None, []
        elif logged:
            batch, size = own, size + 1 if own == batch else 1
            yield logged
