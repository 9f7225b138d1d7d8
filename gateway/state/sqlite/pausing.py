"""Runs a plain function on the event loop's own thread, and lets it wait there as a coroutine would.

A thread would cost each request two hand-offs, and a busy one makes the loop wait for the interpreter after each of
its system calls.
"""

import asyncio
import threading
from collections.abc import Callable
from typing import TypeVar, cast

from greenlet import getcurrent, greenlet

T = TypeVar("T")


class _Idle(threading.local):
    """A new greenlet maps memory for its stack, which costs more than a statement, so one is kept for the next time."""

    runner: greenlet | None = None


_idle = _Idle()


async def run(function: Callable[[], T]) -> T:
    """The function always runs to its end. A cancellation is raised only then."""
    runner, _idle.runner = _idle.runner or greenlet(_serve), None
    runner.gr_context = getcurrent().gr_context
    cancelled = None
    try:
        handed = runner.switch([function])
        while not isinstance(handed, list):
            try:
                await (handed.wait() if handed else asyncio.sleep(0))
            except asyncio.CancelledError as error:
                cancelled = error
            if not handed or handed.is_set():
                handed = runner.switch()
    finally:
        if cancelled:
            raise cancelled
    runner.gr_context, _idle.runner = None, runner
    return cast(T, handed.pop())


def _serve(box: list[Callable[[], object]]) -> None:
    """The function and its outcome each come in a list that is then emptied, so that an idle greenlet keeps neither."""
    while True:
        box = getcurrent().parent.switch([box.pop()()])


def wait(until: asyncio.Event | None = None) -> None:
    """Inside `run`, this lets the loop run until that is set, or else for one turn."""
    getcurrent().parent.switch(until)


def after(seconds: float) -> asyncio.Event:
    asyncio.get_running_loop().call_later(seconds, (over := asyncio.Event()).set)
    return over
