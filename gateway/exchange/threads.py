"""Work that is too long for the event loop. `asyncio.to_thread` anywhere in the gateway ends up here."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from gateway.exchange import capacity
from gateway.facts import jsontext
from gateway.facts.offloading import run_by_size
from gateway.model.items import Json

P = ParamSpec("P")
T = TypeVar("T")

_LARGE = 2**18
_FEW_PARTS = 1000
_LARGE_REQUEST = 4 * 2**20
"""Of claimed memory, which a megabyte of text takes."""


async def by_size(size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Work on few bytes costs less than handing it to a thread."""
    return await run_by_size(size, partial(work, *args, **kwargs), _LARGE - 1)


def effort(data: bytes, body: Json) -> int:
    """Returns the size of reading a parsed request, which goes by its items and tools and not by their text."""
    if len(data) > jsontext.WHOLE or (len(data) > 20 * _FEW_PARTS and jsontext.has_more_parts(body, _FEW_PARTS)):
        return _LARGE
    return 0


class FairThreads(ThreadPoolExecutor):
    """A request's work waits for a thread of its client's share, and a small request's never for a large one's.

    The gateway's own work waits for none of theirs.
    """

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        begin = partial(super().submit, work, *args, **kwargs)
        if (claim := capacity.current.get(None)) is None:
            return begin()
        waiting = _in_turn(claim.capacity, claim.size > _LARGE_REQUEST, begin)
        return asyncio.run_coroutine_threadsafe(waiting, asyncio.get_running_loop())


async def _in_turn(share: capacity.Capacity, is_large: bool, begin: Callable[[], Future[T]]) -> T:
    async with share.threads[is_large]:
        return await (_in_turn(share.within, is_large, begin) if share.within else asyncio.wrap_future(begin()))
