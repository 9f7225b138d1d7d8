"""One transaction's locks, and its turns with the connection and the event loop."""

import asyncio
import sqlite3
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from gateway.state.backend import Access, Failure
from gateway.state.sqlite import file, pausing
from gateway.state.sqlite.log import Log

_REST = 0.001
"""Seconds between slices. A request needs several turns of the loop, and should not wait for a slice in each."""
_LOCK_POLL = 0.002
_ROWS = 100
_EVERYTHING = "everything"


class Commit(asyncio.Event):
    """It is set once it has been made, or has failed."""

    failure: str | None = None


@dataclass(slots=True)
class Shared:
    """What all transactions use."""

    connection: sqlite3.Connection
    log: Log
    locks: dict[str, "Turn"] = field(default_factory=dict)
    scoped: set["Turn"] = field(default_factory=set)
    writer: "Turn | None" = None
    """The transaction that has begun to write and has not ended. No other may use the connection."""
    commit: Commit | None = None
    """What the transactions that have ended wait for. The next ones see their changes, and must share their fate."""
    next_slice: float = 0


class Turn:
    """A transaction keeps its writes back for as long as it can, because from the first it keeps the connection."""

    _until: float
    _cpu_until: float | None

    def __init__(self, shared: Shared, slice: float) -> None:
        self.ended = asyncio.Event()
        self._shared = shared
        self._slice = slice
        self._begin_slice()
        self._locks: list[str] = []
        self._waiting: list[tuple[str, Sequence[Sequence[object]]]] = []
        self._has_connection = False

    def enter(self, access: Access) -> None:
        shared = self._shared
        if access.kind == "exclusive":
            # It holds up new scoped ones only if those that it found have ended, and others have taken their place.
            for other in list(shared.scoped):
                self._pause(other.ended)
            self.lock([_EVERYTHING])
            for other in list(shared.scoped):
                self._pause(other.ended)
        elif access.kind == "scoped":
            while holder := shared.locks.get(_EVERYTHING):
                self._pause(holder.ended)
            shared.scoped.add(self)
        self.lock(access.names)

    def leave(self) -> None:
        shared = self._shared
        for name in self._locks:
            del shared.locks[name]
        shared.scoped.discard(self)
        if shared.writer is self:
            shared.writer = None
        self.ended.set()

    def lock(self, names: Collection[str]) -> None:
        for name in sorted(names):
            while (holder := self._shared.locks.get(name)) not in (None, self):
                if self._shared.writer is self:  # The holder may be waiting for the connection.
                    raise Failure("a transaction that has written cannot wait for a lock")
                assert holder
                self._pause(holder.ended)
            if not holder:
                self._shared.locks[name] = self
                self._locks.append(name)

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        self.flush()
        return self._connection(to_write=not sql.startswith("SELECT")).execute(sql, parameters).fetchall()

    def write(self, sql: str, parameters: Sequence[object] = ()) -> None:
        self._waiting.append((sql, [parameters]))

    def insert(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._waiting += [(sql, rows[start : start + _ROWS]) for start in range(0, len(rows), _ROWS)]

    def flush(self) -> None:
        statements, self._waiting = self._waiting, []
        for sql, rows in statements:
            self._connection(to_write=True).executemany(sql, rows)

    def give_way(self) -> None:
        if (now := time.monotonic()) < self._until:
            return
        shared = self._shared
        # The second half of a slice is processor time, or a busy machine would make every transaction a long one.
        # That clock is dear to read, and most transactions end before it is needed.
        used = time.thread_time()
        self._cpu_until = self._cpu_until or used + self._slice / 2
        if (left := self._cpu_until - used) > 0:
            self._until = now + left
        elif shared.writer is self:  # Other transactions are waiting for it.
            self._pause(None)
        else:  # However many give way, each slice is followed by a rest.
            start = max(now, shared.next_slice) + _REST
            shared.next_slice = start + self._slice
            self._pause(pausing.after(start - now))

    def let_go(self) -> None:
        """Gives up the connection, and waits for the commit of anything that it may have read or written."""
        had_connection, self._has_connection = self._has_connection, False
        if had_connection and (commit := self._shared.commit):
            pausing.wait(commit)
            if commit.failure:
                raise Failure(commit.failure)
        elif had_connection:
            self._shared.connection.commit()

    def _pause(self, until: asyncio.Event | None) -> None:
        if self._shared.writer is not self:
            self.let_go()
        pausing.wait(until)
        self._begin_slice()

    def _begin_slice(self) -> None:
        self._until = time.monotonic() + self._slice / 2
        self._cpu_until = None

    def _connection(self, *, to_write: bool) -> sqlite3.Connection:
        shared = self._shared
        self.give_way()
        if not self._has_connection:
            self._begin()
            self._has_connection = True
        if to_write and shared.writer is not self:
            shared.log.require_room()
            if shared.commit:
                shared.connection.execute("SAVEPOINT turn")
            shared.writer = self
        return shared.connection

    def _begin(self) -> None:
        shared, give_up = self._shared, None
        while shared.writer or not shared.commit:
            if shared.writer:
                self._pause(shared.writer.ended)
                continue
            if not shared.log.needs_quiet:
                try:
                    shared.connection.execute("BEGIN IMMEDIATE")
                    return
                except sqlite3.OperationalError as error:
                    give_up = give_up or time.monotonic() + file.LOCK_WAIT
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                        raise
            self._pause(pausing.after(_LOCK_POLL))
