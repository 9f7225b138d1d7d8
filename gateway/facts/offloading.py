"""Keeps large work from holding up the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

_FEW_PAGES = 4 * 2**10
SLICE = 100
_FEW_TURNS = 0.002
"""Seconds. A request needs several turns of the loop to cross the gateway, and `sleep(0)` gives one."""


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
