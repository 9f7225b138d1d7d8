"""Runs a plain function on the event loop's own thread, and lets it wait there as a coroutine would.

A thread would cost each request two hand-offs, and a busy one makes the loop wait for the interpreter after each of
its system calls.
"""

import asyncio
from collections.abc import Callable
from typing import TypeVar, cast

from greenlet import getcurrent, greenlet

T = TypeVar("T")


async def run(function: Callable[[], T]) -> T:
    """The function always runs to its end. A cancellation is raised only then."""
    runner = greenlet(function)
    runner.gr_context = getcurrent().gr_context
    cancelled = None
    try:
        handed = runner.switch()
        while not runner.dead:
            try:
                await (handed.wait() if handed else asyncio.sleep(0))
            except asyncio.CancelledError as error:
                cancelled = error
            if not handed or handed.is_set():
                handed = runner.switch()
    finally:
        if cancelled:
            raise cancelled
    return cast(T, handed)


def wait(until: asyncio.Event | None = None) -> None:
    """Inside `run`, this lets the loop run until that is set, or else for one turn."""
    cast(greenlet, getcurrent().parent).switch(until)


def after(seconds: float) -> asyncio.Event:
    asyncio.get_running_loop().call_later(seconds, (over := asyncio.Event()).set)
    return over
