"""The outbox's rows, and each sink's cursor on them.

A row holds lines of one commit, under the sequence of the last. An instance's rows leave only from the old end, so
they have no holes, and `position`, the bytes that the instance wrote before a row, gives any size by subtraction.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gateway.audit.events import AuditGap
from gateway.audit.sink import Entry, Size
from gateway.state.transaction import Transaction

_PAGE = 2000
"""Events deleted in one transaction, so that no request waits long behind it."""

Instances = Callable[[Transaction], Sequence[str]]


class Batch(NamedTuple):
    entries: list[Entry]
    """Of one instance, in order."""
    more: bool


class Lag(NamedTuple):
    events: int = 0
    since: float | None = None


class _Rest(NamedTuple):
    """What an instance has in the outbox after some sequence."""

    created_at: float
    instance: str
    first: int
    last: int
    first_row: int
    position: int
    size: int


class Spool:
    def __init__(self, sinks: Sequence[str], instances: Instances) -> None:
        self._sinks = sinks
        self._instances = instances

    def size(self, tx: Transaction) -> int:
        return sum(rest.size for rest in self._rests(tx))

    def lag(self, tx: Transaction, sink: str) -> Lag:
        rests = list(self._rests(tx, sink))
        return Lag(sum(rest.last - rest.first + 1 for rest in rests), min(rests).created_at) if rests else Lag()

    def oldest_instance(self, tx: Transaction) -> str | None:
        return min(rests).instance if (rests := list(self._rests(tx))) else None

    def read(self, tx: Transaction, sink: str, most: Size) -> Batch:
        if not (rests := list(self._rests(tx, sink))):
            return Batch([], False)
        rest = min(rests)
        entries: list[Entry] = []
        room = most.bytes
        for entry in _entries(tx, rest, most):
            room -= len(entry.line)
            if len(entries) == most.events or (entries and room < 0):
                break
            entries.append(entry)
        return Batch(entries, len(rests) > 1 or entries[-1].sequence < rest.last)

    def newest(self, tx: Transaction) -> list[Entry]:
        """The last event of the instance that wrote last, if there is one."""
        lasts = [last for rest in self._rests(tx) if (last := _after(tx, rest.instance, rest.last - 1))]
        return list(_entries(tx, max(lasts), Size(0, 1))) if lasts else []

    def advance(self, tx: Transaction, sink: str, instance: str, sequence: int) -> None:
        """Never backwards: while a batch was on its way, a drop may have moved the cursor past it."""
        tx.write(
            "INSERT INTO cursors (sink, instance, sequence) VALUES (?, ?, ?) ON CONFLICT (sink, instance) "
            "DO UPDATE SET sequence = excluded.sequence WHERE cursors.sequence < excluded.sequence",
            [sink, instance, sequence],
        )

    def trim(self, tx: Transaction) -> bool:
        """Delete rows that every sink has passed. Returns whether more of them remain."""
        more = False
        for rest in list(self._rests(tx)):
            passed = min(_cursor(tx, sink, rest.instance) for sink in self._sinks)
            _delete(tx, rest.instance, min(passed, rest.first_row + _PAGE))
            more |= passed > rest.first_row + _PAGE
        return more

    def drop(self, tx: Transaction, instance: str, size: float, before: float) -> list[AuditGap] | None:
        """Delete about `size` bytes of the oldest rows, or return None if none is from `before`.

        The gaps must be this transaction's only events, on this instance's chain. Until a sink has been given its gap
        event, which may be dropped in turn, its next one starts at the same place and counts those events too.
        """
        if (rest := _after(tx, instance, 0)) is None:
            return None
        [(last,)] = tx.execute(
            "SELECT max(sequence) FROM outbox WHERE instance = ? AND sequence <= ? AND position < ? AND created_at < ?",
            [instance, rest.first_row + _PAGE, rest.position + int(size), before],
        )
        if last is None:
            return None
        losers: dict[tuple[int, int], list[str]] = defaultdict(list)
        for sink in self._sinks:
            if (first := max(_cursor(tx, sink, instance) + 1, rest.first)) <= last:
                untold = tx.execute(
                    "SELECT gap_first, gap_dropped FROM cursors "
                    "WHERE sink = ? AND instance = ? AND sequence < gap_event",
                    [sink, instance],
                )
                start, earlier = untold[0] if untold else (first, 0)
                losers[start, earlier + last - first + 1].append(sink)
        gaps = []
        for event, ((first, dropped), sinks) in enumerate(losers.items(), rest.last + 1):
            gaps.append(AuditGap(first_sequence=first, last_sequence=last, dropped=dropped, sinks=tuple(sinks)))
            for sink in sinks:
                self.advance(tx, sink, instance, last)
                tx.execute(
                    "UPDATE cursors SET gap_first = ?, gap_dropped = ?, gap_event = ? WHERE sink = ? AND instance = ?",
                    [first, dropped, event, sink, instance],
                )
        _delete(tx, instance, last)
        return gaps

    def _rests(self, tx: Transaction, sink: str | None = None) -> Iterator[_Rest]:
        for instance in self._instances(tx):
            if rest := _after(tx, instance, _cursor(tx, sink, instance) if sink else 0):
                yield rest


def _cursor(tx: Transaction, sink: str, instance: str) -> int:
    rows = tx.execute("SELECT sequence FROM cursors WHERE sink = ? AND instance = ?", [sink, instance])
    return int(rows[0][0]) if rows else 0


def _after(tx: Transaction, instance: str, sequence: int) -> _Rest | None:
    for created_at, row, events, position, last, written in tx.execute(
        "SELECT created_at, outbox.sequence, events, position, chains.sequence, written "
        "FROM outbox JOIN chains USING (instance) WHERE instance = ? AND outbox.sequence > ? "
        "ORDER BY outbox.sequence LIMIT 1",
        [instance, sequence],
    ):
        return _Rest(created_at, instance, max(sequence, row - events) + 1, last, row, position, written - position)
    return None


def _entries(tx: Transaction, rest: _Rest, most: Size) -> Iterator[Entry]:
    for row, events, lines in tx.execute(
        "SELECT sequence, events, lines FROM outbox "
        "WHERE instance = ? AND sequence BETWEEN ? AND ? AND position < ? ORDER BY sequence",
        [rest.instance, rest.first_row, rest.first_row + most.events, rest.position + most.bytes],
    ):
        for sequence, line in enumerate(lines.split(b"\n")[:-1], row - events + 1):
            if sequence >= rest.first:
                yield Entry(rest.instance, sequence, line, line)


def _delete(tx: Transaction, instance: str, through: int) -> None:
    tx.write("DELETE FROM outbox WHERE instance = ? AND sequence <= ?", [instance, through])
