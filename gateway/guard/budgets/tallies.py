"""The accounts of `limits`: for each key of each meter, what was used when.

A tally holds its own uses, so a charge reads and writes one row however many keys there are. Past `MOST_USES` the
nearest two are joined, and leave the window when the later does. So room can come a little late, and never early.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from operator import attrgetter

from msgspec.structs import replace

from gateway.facts import jsontext
from gateway.model.meters import Share
from gateway.state.records import Reservation, Tally, Use
from gateway.state.transaction import Transaction

MOST_USES = 256

_ZERO = Decimal(0)
_LAST = attrgetter("last")


class Tallies:
    """One transaction's open tallies. One that is never charged is never stored."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._by_key: dict[tuple[str, ...], Tally] = {}
        self._by_id: dict[str, Tally] = {}
        self._moved: dict[str, str] = {}
        """The old ids of those that were stored under an earlier secret."""

    def open(self, share: Share) -> Tally:
        meter, tx = share.meter, self._tx
        if (key := (meter.id, *share.key)) in self._by_key:
            return self._by_key[key]
        tx.lock_limits()
        id, *older = (f"tally_{digest}" for digest in tx.digests(jsontext.dumps(key).decode()))
        tally = tx.get(Tally, id)
        if tally is None:
            tally = Tally(id=id, meter=meter.id, principal=share.principal, asker=share.asker, tool=share.tool)
            tally.tenant_digest = tx.digests(share.asker.tenant)[0] if share.asker.tenant else None
            for earlier in tx.find(Tally, "id", older):
                tally.uses, self._moved[id] = list(earlier.uses), earlier.id
        tally.window = meter.window
        if Tally.COUNTER not in tally.used or (tally.uses and tally.uses[0].last + meter.window <= tx.now):
            _keep(tally, current(tally, meter.window, tx.now))
        self._by_key[key] = self._by_id[id] = tally
        return tally

    def __getitem__(self, id: str) -> Tally:
        return self._by_id[id]

    def add(self, id: str, amount: Decimal, at: float | None = None) -> Reservation:
        tally, at = self._tx.add(self._by_id[id]), at or self._tx.now
        if old := self._moved.pop(id, None):
            self._tx.delete(Tally, old)
        uses, index = tally.uses, _place(tally, at)
        if index < len(uses) and uses[index].first <= at:
            uses[index] = replace(uses[index], amount=uses[index].amount + amount)
        else:
            uses.insert(index, Use(at, at, amount))
        if len(uses) > MOST_USES:
            spans = [later.last - earlier.first for earlier, later in pairwise(uses)]
            index = spans.index(min(spans))
            earlier, later = uses[index : index + 2]
            uses[index : index + 2] = [Use(earlier.first, later.last, earlier.amount + later.amount)]
        tally.used[Tally.COUNTER] += amount
        return Reservation("limit", id, {Tally.COUNTER: amount}, at)

    def postpone(self, reservation: Reservation, until: float) -> Reservation:
        """Dates a use as of `until`, so that it cannot leave its window before then."""
        take_back(self._tx, reservation)
        return self.add(reservation.account, reservation.amounts[Tally.COUNTER], until)

    def rebook(self, earlier: Iterable[Reservation], shares: Iterable[Share]) -> list[Reservation]:
        """Puts `shares` in the place of what was booked before. A rise is dated now, and the rest keeps its date."""
        due, booked = {self.open(share).id: share.amount for share in shares}, []
        for one in earlier:
            paid = one.amounts[Tally.COUNTER]
            kept = min(paid, due.get(one.account, _ZERO))
            if kept < paid:
                take_back(self._tx, Reservation("limit", one.account, {Tally.COUNTER: paid - kept}, one.at))
            if kept:
                booked.append(Reservation("limit", one.account, {Tally.COUNTER: kept}, one.at))
                due[one.account] -= kept
        return booked + [self.add(id, amount) for id, amount in due.items() if amount]


def take_back(tx: Transaction, reservation: Reservation) -> None:
    tx.lock_limits()
    if tally := tx.get(Tally, reservation.account):
        uses, index = tx.add(tally).uses, _place(tally, reservation.at)
        if index < len(uses) and uses[index].first <= reservation.at:
            uses[index] = replace(uses[index], amount=uses[index].amount - reservation.amounts[Tally.COUNTER])
            _keep(tally, [use for use in uses if use.amount > 0])


def current(tally: Tally, window: float, now: float) -> list[Use]:
    return [use for use in tally.uses if use.last + window > now]


def total(uses: Sequence[Use]) -> Decimal:
    return sum([use.amount for use in uses], _ZERO)


def room_at(tally: Tally, now: float, most: Decimal, amount: Decimal, pending: Mapping[str, Decimal] = {}) -> float:
    """Returns when there will be room for `amount`, or if that is zero, for any. `pending` is about to be added."""
    uses = sorted([*tally.uses, Use(now, now, pending.get(tally.id, _ZERO))])
    left = total(uses)
    for use in uses:
        left -= use.amount
        if left + amount <= most and left < most:
            return use.last + tally.window
    return math.inf


def _place(tally: Tally, at: float) -> int:
    return bisect_left(tally.uses, at, key=_LAST)


def _keep(tally: Tally, uses: list[Use]) -> None:
    tally.uses, tally.used[Tally.COUNTER] = uses, total(uses)
