"""Keeps large work from holding up the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

_FEW_PAGES = 4 * 2**10
SLICE = 100
_FEW_TURNS = 0.002
"""Seconds. A request needs several turns of the loop to cross the gateway, and `sleep(0)` gives one."""
_TURN = 0.0003
"""Seconds for which a thread that calls `share_interpreter` keeps the others waiting."""

_shared_at = 0.0


async def run_by_size(size: int, work: Callable[[], T], most: int = _FEW_PAGES) -> T:
    """Runs work on more than `most` bytes on a thread, so that it holds up no other request."""
    return work() if size <= most else await asyncio.to_thread(work)


def slices(things: Sequence[T]) -> list[Sequence[T]]:
    """Cuts work that no thread can take, such as a transaction's, into turns of a few milliseconds."""
    # Even nothing makes one slice, so that a caller always has a first and a last.
    return [things[start : start + SLICE] for start in range(0, len(things) or 1, SLICE)]


async def give_way() -> None:
    """Lets other requests move between two slices."""
    await asyncio.sleep(_FEW_TURNS)


def share_interpreter() -> None:
    """Goes beside a short C call that lets go of the GIL, if a thread may make thousands of them.

    Such a thread has the GIL back before the event loop wakes, and each time the loop's switch interval begins anew.
    """
    global _shared_at
    if time.monotonic() - _shared_at > _TURN and threading.current_thread() is not threading.main_thread():
        time.sleep(1e-6)
        _shared_at = time.monotonic()
