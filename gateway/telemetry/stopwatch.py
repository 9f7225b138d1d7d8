"""The time that the gateway itself adds to a request: all that is not spent waiting for someone else."""

from contextvars import ContextVar
from time import perf_counter


class Stopwatch:
    """It stands still while any wait is open. Waits overlap, as a heartbeat does a hold."""

    __slots__ = ("__weakref__", "_counted", "_since", "_waits")

    def __init__(self) -> None:
        self._counted, self._since, self._waits = 0.0, perf_counter(), 0

    @property
    def seconds(self) -> float:
        return self._counted + (0 if self._waits else perf_counter() - self._since)

    def pause(self) -> None:
        if not self._waits:
            self._counted += perf_counter() - self._since
        self._waits += 1

    def resume(self, *_: object) -> None:
        self._waits -= 1
        self._since = perf_counter()

    __enter__, __exit__ = pause, resume


current: ContextVar[Stopwatch | None] = ContextVar("stopwatch", default=None)


def start(*, timed: bool) -> None:
    current.set(Stopwatch() if timed else None)


def untimed() -> Stopwatch:
    """The context for a wait."""
    return current.get() or Stopwatch()
