"""The connections that no request is being served on, and so are no known client's.

They are never a reason to turn a newcomer away. When they are too many, or their unfinished heads too large, the
address that has the most of them loses its oldest.
"""

from typing import Protocol

_MAX_HEADS = 4 * 2**20


class Guest(Protocol):
    address: str

    def abort(self) -> None: ...


class Lobby:
    def __init__(self) -> None:
        self._all, self._with_heads = _Queues(), _Queues()

    def enter(self, guest: Guest) -> None:
        self._all.add(guest, 1)

    def leave(self, guest: Guest) -> None:
        self._all.remove(guest)
        self._with_heads.remove(guest)

    def count_head(self, guest: Guest, size: int) -> None:
        self._with_heads.add(guest, size)
        while self._with_heads.total > _MAX_HEADS:
            self._evict(self._with_heads)

    def make_room(self) -> None:
        self._evict(self._all)

    def _evict(self, queues: "_Queues") -> None:
        longest = max(queues.by_address.values(), key=len)
        guest = next(iter(longest))
        self.leave(guest)
        guest.abort()


class _Queues:
    def __init__(self) -> None:
        self.by_address: dict[str, dict[Guest, int]] = {}
        self.total = 0

    def add(self, guest: Guest, size: int) -> None:
        queue = self.by_address.setdefault(guest.address, {})
        self.total += size - queue.get(guest, 0)
        queue[guest] = size

    def remove(self, guest: Guest) -> None:
        if queue := self.by_address.get(guest.address):
            self.total -= queue.pop(guest, 0)
            if not queue:
                del self.by_address[guest.address]
