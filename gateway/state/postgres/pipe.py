"""Statements and transactions on one connection, in few round trips."""

import os
import re
import socket
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from hashlib import sha256
from itertools import count
from typing import Any

import psycopg

from gateway.state.backend import Access
from gateway.state.postgres.database import LIMITS, Session

_EVERYTHING = "everything"
_ROWS = 100


@contextmanager
def transaction(session: Session, access: Access) -> Iterator["Pipe"]:
    pipe = Pipe(session)
    if access.kind in ("read", "long read"):
        pipe.write("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    else:
        # Each statement must see what was committed while the transaction waited for its locks.
        pipe.write("BEGIN ISOLATION LEVEL READ COMMITTED")
    if session.has_pooler:
        pipe.write(LIMITS.format("true"))
    if access.kind in ("exclusive", "scoped"):
        shared = "_shared" if access.kind == "scoped" else ""
        pipe.write(f"SELECT pg_advisory_xact_lock{shared}({_key(_EVERYTHING)})")
    pipe.lock(access.names)
    try:
        yield pipe
    except psycopg.Error:
        raise
    except BaseException:
        session.rollback()
        raise
    pipe.execute("COMMIT")


class Cutter:
    """Lets another thread fail whatever waits on a session. A server that has stopped keeps no time-out."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._closing = threading.Lock()

    @contextmanager
    def watching(self, session: Session) -> Iterator[None]:
        # libpq closes its descriptor when it likes, and `cut` must never reach another socket by that number.
        self._socket = own = socket.socket(fileno=os.dup(session.fileno()))
        try:
            yield
        finally:
            with self._closing:
                own.close()

    def cut(self) -> None:
        with self._closing, suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)


class Pipe:
    """Statements whose results nobody reads wait here, and go in one round trip with the next that is read."""

    def __init__(self, connection: Session) -> None:
        self._connection = connection
        self._waiting: list[tuple[bytes, list[object]]] = []

    def write(self, sql: str, parameters: Sequence[object] = ()) -> None:
        # PostgreSQL's text cannot hold a NUL. Text columns only find a record, which keeps the true value.
        storable = [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in parameters]
        self._waiting.append((_numbered(sql), storable))

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        self.write(sql, parameters)
        statements, self._waiting = self._waiting, []
        if len(statements) == 1:
            cursor = self._connection.execute(*statements[0])
        else:
            with self._connection.pipeline():
                cursor = [self._connection.execute(*statement) for statement in statements][-1]
        return cursor.fetchall() if cursor.rownumber is not None else []

    def insert(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        for start in range(0, len(rows), _ROWS):
            part = rows[start : start + _ROWS]
            self.write(_with_rows(sql, len(part)), [value for row in part for value in row])

    def give_way(self) -> None:
        """The transaction has a thread of its own."""

    def lock(self, names: Collection[str]) -> None:
        for key in sorted(set(map(_key, names))):
            self.write("SELECT pg_advisory_xact_lock(?::bigint)", [key])


def _key(name: str) -> int:
    return int.from_bytes(sha256(ascii(name).encode()).digest()[:8]) >> 1


@lru_cache(256)
def _with_rows(sql: str, rows: int) -> str:
    return re.sub(r"(?<=VALUES )\([?, ]+\)", lambda row: ", ".join([row[0]] * rows), sql)


@lru_cache(256)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()
