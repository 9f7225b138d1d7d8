"""Runs transactions on one connection. Those that end in one turn of the event loop share a commit."""

import math
import os
import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from gateway.model.errors import ConfigError
from gateway.state.backend import Access, Connection, Failure
from gateway.state.sqlite import file, pausing
from gateway.state.sqlite.log import Log
from gateway.state.sqlite.turn import Commit, Shared, Turn

T = TypeVar("T")

SLICE = 0.005
"""Seconds for which a transaction runs before it gives way."""


class Sqlite:
    def __init__(self, path: Path, *, serving: bool) -> None:
        """Only a gateway that is `serving` has the file to itself, so only its transactions give way."""
        with ExitStack() as stack:
            try:
                connection = file.create(path)
                stack.callback(connection.close)
                # The event loop waits for no lock, and a large transaction writes each page once.
                for setting in ("busy_timeout = 0", "cache_size = -8192", "cache_spill = off", "temp_store = memory"):
                    connection.execute(f"PRAGMA {setting}")
                self._shared = Shared(connection, Log(path))
                stack.callback(self._shared.log.close)
            except (OSError, sqlite3.Error) as error:
                raise ConfigError(f"{path}: cannot open the store ({error}); change state") from None
            if serving:
                stack.callback(os.close, file.monopolise(path))
            self._opened = stack.pop_all()
        self._slice = SLICE if serving else math.inf

    async def run(self, body: Callable[[Connection], T], access: Access, committed: Callable[[T], None]) -> T:
        try:
            if access.kind == "long read":
                return await self._shared.log.beside(lambda connection: body(_Reader(connection)))
            return await pausing.run(partial(self._transact, body, access, committed))
        except sqlite3.Error as error:
            raise Failure(str(error)) from None

    def close(self) -> None:
        self._opened.close()

    def _transact(self, body: Callable[[Connection], T], access: Access, committed: Callable[[T], None]) -> T:
        shared = self._shared
        turn = Turn(shared, math.inf if access.kind == "read" else self._slice)
        try:
            turn.enter(access)
            outcome = body(turn)
            turn.flush()
            has_written = shared.writer is turn
            if has_written and shared.commit:
                shared.connection.execute("RELEASE turn")
        except BaseException:
            self._undo(turn)
            raise
        finally:
            turn.leave()
        if has_written and not shared.commit:
            self._commit()
        else:
            turn.let_go()
        committed(outcome)
        return outcome

    def _commit(self) -> None:
        """The first to end waits for one turn of the loop, in which those that are ready join it."""
        shared = self._shared
        commit = shared.commit = Commit()
        pausing.wait()
        while shared.writer:
            pausing.wait(shared.writer.ended)
        if shared.commit is commit:
            self._unless_it_fails("COMMIT")
        if commit.failure:
            raise Failure(commit.failure)
        shared.commit = None
        commit.set()
        shared.log.tend()

    def _undo(self, turn: Turn) -> None:
        """Takes back what this transaction wrote, and keeps what the others did."""
        shared = self._shared
        if not (shared.commit or shared.writer not in (None, turn)):
            shared.connection.rollback()
        elif shared.writer is turn:
            self._unless_it_fails("ROLLBACK TO turn", "RELEASE turn")
        elif not shared.connection.in_transaction:  # SQLite takes everything back after some errors of the disk.
            self._unless_it_fails("ROLLBACK")

    def _unless_it_fails(self, *statements: str) -> None:
        """If one of these fails, so do all that wait for the commit."""
        shared = self._shared
        try:
            for statement in statements:
                shared.connection.execute(statement)
        except sqlite3.Error as error:
            commit, shared.commit = shared.commit, None
            assert commit
            commit.failure = str(error)
            commit.set()
            shared.connection.rollback()


class _Reader:
    """A long read, which has a thread and a connection to itself."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def write(self, sql: str, parameters: Sequence[object] = ()) -> None:
        raise Failure("a read cannot write")

    def insert(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self.write(sql)

    def lock(self, names: Collection[str]) -> None:
        pass

    def give_way(self) -> None:
        pass
