"""How much the gateway takes on at once. What a request keeps in memory is claimed before it is read or parsed.

A client may hold only a multiple of what is still free. Alone it gets most of the whole, beside others that want as
much it gets as much as they do, and a newcomer finds room either way. A tenant's share of its client's works alike.
"""

import re
from asyncio import Semaphore
from contextvars import ContextVar
from functools import cached_property
from weakref import WeakValueDictionary

from gateway.model.errors import BadRequest, Unavailable
from gateway.wire import sse

PER_BYTE = 4
"""A body is in memory as it came, as parsed, as edited, and in a socket's buffer."""
_PER_WIDE_BYTE = 12
"""One character outside Latin-1 can make Python spend four bytes on each of its string's."""
_PER_VALUE = 120
"""What a decimal number takes, which is the most."""
_PER_CONTAINER = 400
"""An object may be an item, and each item becomes several records."""
_PER_REQUEST = 32 * 2**10
_TIMES_WHAT_IS_FREE = 7
"""A client that is alone gets seven eighths."""
_FOR_NEW_WORK, _NEW_WORK_TIMES_WHAT_IS_FREE = 0.9, 5
"""A client that is alone may send three quarters. The rest is kept for replies, which upstream has been paid for."""
_OUTSIZE_TIMES_WHAT_IS_FREE = 63
"""For a share of a share, while one request in it needs half of the whole. A large body then fits a tenant's too."""
_THREADS = 4
"""Each takes turns with the event loop. A share has one fewer than what it is a share of."""
_SLICE = 2**18
_SMALL_EVENT = 4096
_NOT_MARKS = bytes(set(range(256)) - set(b",{["))
_ESCAPE = re.compile(rb"u(?<=\\u)")
"""A tool's result is full of backslashes, so it is quicker to look for the letter."""


class Overloaded(Unavailable):
    retry_after = 1


class Scales:
    """The memory that JSON takes while the gateway works on it. A comma in a string counts too, to be quick."""

    def __init__(self) -> None:
        self._per_byte, self._size, self._values, self._last = PER_BYTE, 0, 0, b""

    def add(self, part: bytes) -> int:
        """Returns the weight of all the parts so far."""
        if self._per_byte == PER_BYTE and (not part.isascii() or _ESCAPE.search(self._last + part)):
            self._per_byte = _PER_WIDE_BYTE
        marks = part.translate(None, _NOT_MARKS)
        commas = marks.count(b",")
        self._values += _PER_VALUE * commas + _PER_CONTAINER * (len(marks) - commas)
        self._size, self._last = self._size + len(part), part[-1:]
        return self._per_byte * self._size + self._values


def weight(text: bytes) -> int:
    """It takes slices, so that on a thread it lets the event loop run between them."""
    scales, total = Scales(), 0
    for start in range(0, len(text), _SLICE):
        total = scales.add(text[start : start + _SLICE])
    return total


class Capacity:
    """The whole gateway's, or a share of it. A share lasts for as long as something has a claim on it."""

    def __init__(self, max_requests: int, max_bytes: int, within: "Capacity | None" = None) -> None:
        self.max_requests, self.max_bytes = max_requests, max_bytes
        self.requests = self.used = self.outsize = 0
        self.within = within
        self._depth: int = within._depth + 1 if within else 0
        self._shares: WeakValueDictionary[tuple[Capacity, str], Capacity]
        self._shares = within._shares if within else WeakValueDictionary()

    def share(self, name: str) -> "Capacity":
        if (share := self._shares.get((self, name))) is None:
            share = self._shares[self, name] = Capacity(self.max_requests, self.max_bytes, self)
        return share

    @cached_property
    def threads(self) -> tuple[Semaphore, Semaphore]:
        """Returns those for small requests, and those for large ones."""
        return Semaphore(_THREADS - self._depth), Semaphore(_THREADS - self._depth)

    def add(self, requests: int, size: int, outsize: int = 0) -> None:
        self.requests += requests
        self.used += size
        self.outsize += outsize
        if self.within:
            self.within.add(requests, size, outsize)

    def room_for_requests(self) -> float:
        if not self.within:
            return self.max_requests - self.requests
        around = self.within.room_for_requests()
        return _part_of(around, self.requests, _TIMES_WHAT_IS_FREE) if self.requests else around

    def room_for_replies(self) -> float:
        if not self.within:
            return self.max_bytes - self.used
        return _part_of(self.within.room_for_replies(), self.used, _TIMES_WHAT_IS_FREE)

    def room_for_new_work(self, *, is_outsize: bool = False, when_idle: bool = False) -> float:
        used = 0 if when_idle else self.used
        if not self.within:
            return self.max_bytes * _FOR_NEW_WORK - used
        is_stretched = self._depth > 1 and (is_outsize or self.outsize)
        times = _OUTSIZE_TIMES_WHAT_IS_FREE if is_stretched else _NEW_WORK_TIMES_WHAT_IS_FREE
        return _part_of(self.within.room_for_new_work(is_outsize=is_outsize, when_idle=when_idle), used, times)


def _part_of(free: float, held: int, times: int) -> float:
    """Returns how much more can be taken before what is held is `times` what is left free."""
    return (times * free - held) / (times + 1)


class Claim:
    """One holder's part of a client's share."""

    __slots__ = ("_largest", "_requests", "_tenant", "capacity", "size")

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.size = self._largest = self._requests = 0
        self._tenant: str | None = None

    def begin_request(self) -> None:
        """From here on, this is the `current` claim of the task and of those that it starts."""
        if self.capacity.room_for_requests() < 1:
            message = "The gateway has no more of its `max_connections` for this client. Try again shortly."
            raise Overloaded("TOO_MANY_CONNECTIONS", message)
        self.admit(_PER_REQUEST)
        self._requests = 1
        self.capacity.add(1, 0)
        current.set(self)

    def name_tenant(self, tenant: str | None) -> None:
        """Moves a request into its tenant's share, once that is known."""
        if tenant and not self._tenant:
            size = self.size
            self.release()
            self.capacity, self._tenant = self.capacity.share(tenant), tenant
            self.begin_request()
            self.admit(size - _PER_REQUEST)

    def admit(self, size: int) -> None:
        """For what an application sends. What would not fit an idle gateway is not worth another try."""
        is_outsize = self._is_outsize(self.size + size)
        if size > max(0, self.capacity.room_for_new_work(is_outsize=is_outsize)):
            if self.size + size > self.capacity.room_for_new_work(is_outsize=is_outsize, when_idle=True):
                raise BadRequest("BODY_TOO_LARGE", "Parsed, the body would not fit in `max_buffered_bytes`.", 413)
            raise _full()
        self.count(size)

    def take(self, size: int) -> None:
        """For what upstream sends."""
        if size > self.capacity.room_for_replies():
            raise _full()
        self.count(size)

    def reach(self, size: int) -> None:
        """For replies and events, which are read one after another, so that only the largest counts."""
        if size > self._largest:
            self.take(size - self._largest)
            self._largest = size

    def count(self, size: int) -> None:
        """For what is in memory already, or with a negative size, has left it."""
        self.capacity.add(0, size, self._is_outsize(self.size + size) - self._is_outsize(self.size))
        self.size += size

    def release(self) -> None:
        self.capacity.add(-self._requests, -self.size, -self._is_outsize(self.size))
        self.size = self._largest = self._requests = 0

    def _is_outsize(self, size: int) -> bool:
        return 2 * size > self.capacity.max_bytes


current: ContextVar[Claim] = ContextVar("claim")


class MeteredSplitter(sse.Splitter):
    def __init__(self) -> None:
        super().__init__()
        self._claim = current.get()

    def feed(self, chunk: bytes) -> list[bytes]:
        frames = super().feed(chunk)
        self._claim.reach(PER_BYTE * len(self._buffer))
        for raw in frames:
            if len(raw) > _SMALL_EVENT:
                self._claim.reach(weight(raw))
        return frames


def _full() -> Overloaded:
    message = "The gateway has no more of its `max_buffered_bytes` for this client. Try again shortly."
    return Overloaded("BUFFERS_FULL", message)
