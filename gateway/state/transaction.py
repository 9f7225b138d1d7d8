"""One transaction's view of the store: records in, records and events out."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar, cast

import msgspec
import structlog

from gateway.audit.events import Event
from gateway.audit.keys import Keys
from gateway.model.askers import Asker
from gateway.state.backend import Connection
from gateway.state.records import Record, Step, new_id

R = TypeVar("R", bound=Record)
T = TypeVar("T")

_REFRESH_AFTER = 3600.0
"""A record that is only read has its expiry put off this often, so that a replay seldom writes."""
_MOST_PARAMETERS = 1000
_MOST_SCANS = 100
PIECE = 50
"""The most events in one of the console's rows. SQLite reads a whole record to compare its key with another."""

_encode = msgspec.json.Encoder().encode
log = structlog.get_logger()


class Transaction:
    """Each record is loaded once. Whatever was loaded for `update`, or added, is saved at the commit."""

    def __init__(self, connection: Connection, keys: Keys, now: float, process: str = "") -> None:
        self.now = now
        self.process = process
        self.events: list[Event] = []
        self.journal: dict[tuple[Asker, object], list[Event]] = {}
        """Those of the events that the console keeps, by who asked and by request."""
        self._connection = connection
        self._keys = keys
        self._loaded: dict[str, Record] = {}
        self._changed: dict[str, Record] = {}
        self._fresh: dict[str, bytes] = {}
        """As they were loaded, for those that need no saving unless they change."""
        self._deleted: dict[str, str] = {}
        """The table of each."""
        self.steps: dict[str, Step] = {}
        self._has_limits = False

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self._connection.execute(sql, parameters)

    def write(self, sql: str, parameters: Sequence[object] = ()) -> None:
        """As `execute`, but with no round trip of its own."""
        self._connection.write(sql, parameters)

    def insert(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._connection.insert(sql, rows)

    def give_way(self) -> None:
        """Lets other requests go on, if this has run for a while. Loading or adding a record does so too."""
        self._connection.give_way()

    def paced(self, items: Iterable[T]) -> Iterator[T]:
        """Gives way between the items."""
        for item in items:
            self.give_way()
            yield item

    def lock_chain(self, instance: str) -> None:
        self._connection.lock([f"chain {instance}"])

    def lock_limits(self) -> None:
        """A limit spans principals. All have one lock, which follows a principal's, so no two can deadlock."""
        if not self._has_limits:
            self._connection.lock(["limits"])
            self._has_limits = True

    def digests(self, text: str) -> list[str]:
        """Returns what may stand for this text in an id. New records take the first."""
        return [digest.removeprefix("hmac:") for digest in self._keys.digests(b"stored " + text.encode())]

    def get(self, kind: type[R], id: str) -> R | None:
        if id in self._loaded:
            self.give_way()
            return cast(R, self._loaded[id])
        return next(iter(self.select(kind, "id = ?", [id])), None)

    def find(self, kind: type[R], column: str, values: Collection[str], *, most: int | None = None) -> list[R]:
        """Finds the records with any of these values. A value that more than `most` records share finds none."""
        found: list[R] = []
        for part in _in_parts(values):
            wanted = ",".join("?" * len(part)) if most is None else f"{_one_more(kind, column, part, most)} IS NULL"
            found += self.select(kind, f"{column} IN ({wanted})", part)
        return found

    def crowded(self, kind: type[Record], column: str, values: Collection[str], most: int) -> set[str]:
        """Returns those of the values that more than `most` records share."""
        found = (self.execute(f"{_one_more(kind, column, part, most)} IS NOT NULL", part) for part in _in_parts(values))
        return {value for rows in found for (value,) in rows}

    def find_by_prefix(self, kind: type[R], most: Mapping[str, int]) -> dict[str, list[R]]:
        """Finds, for each prefix, the records with the last ids that begin with it. No prefix may begin another."""
        found: dict[str, list[R]] = {prefix: [] for prefix in most}
        prefixes, lengths = list(most), set(map(len, most))
        scan = f"SELECT id FROM (SELECT id FROM {kind.table} WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT ?) AS p"
        for start in range(0, len(prefixes), _MOST_SCANS):
            part = prefixes[start : start + _MOST_SCANS]
            bounds = [bound for prefix in part for bound in (prefix, f"{prefix}~", most[prefix])]
            for record in self.select(kind, f"id IN ({' UNION ALL '.join([scan] * len(part))})", bounds):
                next(found[record.id[:size]] for size in lengths if record.id[:size] in found).append(record)
        return found

    def select(self, kind: type[R], where: str, parameters: Sequence[object] = (), *, touch: bool = True) -> list[R]:
        found = []
        for id, data, used_at in self.execute(
            f"SELECT id, record, used_at FROM {kind.table} WHERE {where}", parameters
        ):
            self.give_way()
            if id not in self._loaded:
                if id in self._deleted:
                    continue
                if kind.sealed and (data := self._keys.unseal(data, id.encode())) is None:
                    log.warning("a stored record was sealed with a key that is no longer in the secret", id=id)
                    continue
                self._loaded[id] = _decoder(kind).decode(data)
                if used_at >= self.now - _REFRESH_AFTER:
                    self._fresh[id] = data
                elif touch:
                    self._changed[id] = self._loaded[id]
            found.append(cast(R, self._loaded[id]))
        return found

    def update(self, known: R) -> R:
        """The stored version of a record, to be saved at the commit. If there is none, `known` becomes it."""
        return self.add(self.get(type(known), known.id) or known)

    def add(self, record: R) -> R:
        self.give_way()
        self._loaded[record.id] = self._changed[record.id] = record
        return record

    def add_step(self, program: str, event: Event) -> None:
        if program not in self.steps or len(self.steps[program].events) == PIECE:
            self.steps[program] = self.add(Step(id=new_id("step"), program=program, time=self.now))
        self.steps[program].events.append(event)

    def delete(self, kind: type[Record], id: str) -> None:
        self._loaded.pop(id, None)
        self._changed.pop(id, None)
        self._fresh.pop(id, None)
        self._deleted[id] = kind.table

    def discard(self) -> list[Record]:
        """Saves nothing of what has been loaded so far. Returns what would have been, if only to put off its expiry."""
        unsaved, self._changed = self._changed, {}
        return [*unsaved.values()]

    def save(self) -> None:
        for id, table in self._deleted.items():
            self.write(f"DELETE FROM {table} WHERE id = ?", [id])
        for sql, rows in groupby(self._rows(), itemgetter(0)):
            self.insert(sql, [row for _, row in rows])
        self._changed.clear()
        self._deleted.clear()

    def _rows(self) -> Iterator[tuple[str, list[object]]]:
        # In one order, because two principals can write the same marks.
        for id in sorted(self._changed):
            self.give_way()
            data = _encode(record := self._changed[id])
            if data == self._fresh.get(id):
                continue
            if record.sealed:
                data = self._keys.seal(data, id.encode())
            columns = record.columns()
            yield _upsert(record.table, tuple(columns)), [id, data, self.now, *columns.values()]


def _in_parts(values: Collection[str]) -> list[list[str]]:
    listed = list(values)
    return [listed[start : start + _MOST_PARAMETERS] for start in range(0, len(listed), _MOST_PARAMETERS)]


def _one_more(kind: type[Record], column: str, values: Collection[str], most: int) -> str:
    """Returns a query of the values, which ends in the record after the first `most` with each, for a test of that."""
    record = f"SELECT 1 FROM {kind.table} AS t WHERE t.{column} = v.column1 LIMIT 1 OFFSET {most}"
    return f"SELECT column1 FROM (VALUES {','.join(['(?)'] * len(values))}) AS v WHERE ({record})"


Writing = Callable[[Transaction], None]


@cache
def _decoder(kind: type[R]) -> msgspec.json.Decoder[R]:
    return msgspec.json.Decoder(kind)


@cache
def _upsert(table: str, extra: Iterable[str]) -> str:
    columns = ["record", "used_at", *extra]
    return (
        f"INSERT INTO {table} (id, {', '.join(columns)}) VALUES (?{', ?' * len(columns)}) "
        f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{column} = excluded.{column}' for column in columns)}"
    )
