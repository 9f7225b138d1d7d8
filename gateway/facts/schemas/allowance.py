"""The processor time that one value's check may take. A wide schema multiplies the cost of every member."""

import time
from contextvars import ContextVar

from gateway.facts import jsontext
from gateway.model.items import Json

SECONDS = 0.25
SECONDS_PER_MIB = 2.0
MAX_SECONDS = 5.0
MAX_SECONDS_UNEVALUATED = 1.0
"""Under `unevaluatedProperties` or `unevaluatedItems`, the library's memory grows by up to 250 MB a second."""


class TooCostly(Exception):
    """The check was given up, so the value is not known to fit."""


class Allowance:
    """An allowance counts this thread's time alone, so a busy machine does not use it up."""

    def __init__(self, value: Json, most: float) -> None:
        seconds = min(SECONDS + SECONDS_PER_MIB * len(jsontext.dumps_large(value)) / 2**20, most)
        self._end = time.thread_time() + seconds
        self._safe_until = time.monotonic() + seconds
        self.is_spent = False
        self.identities: dict[int | str, str] = {}
        """What `uniqueItems` has learnt of the value's parts."""

    def left(self) -> float:
        """Returns the seconds that are left, or raises `TooCostly`."""
        if self.is_spent or (left := self._end - time.thread_time()) <= 0:
            self.is_spent = True
            raise TooCostly
        self._safe_until = time.monotonic() + left
        return left

    def check(self) -> None:
        """Raises `TooCostly` if no time is left. The wall clock goes first, as it is much quicker to read."""
        if self.is_spent or time.monotonic() > self._safe_until:
            self.left()


current: ContextVar[Allowance] = ContextVar("allowance")
