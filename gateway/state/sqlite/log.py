"""Copies the write-ahead log into the file and starts it again, on a thread, while commits go on.

The log can start again only at a moment when all of it has been copied and nobody reads from it. Under constant load
no such moment comes by itself, so commits wait while the last of it is copied.
"""

import asyncio
import math
import sqlite3
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import structlog

from gateway.state.backend import Failure
from gateway.state.sqlite import file

T = TypeVar("T")

USUAL_BYTES = 32 * 2**20
"""A log that passes this size is started again, and its file is cut back to it."""
URGENT_BYTES = 256 * 2**20
"""Past this size, commits wait for slow readers too."""
MOST_BYTES = 4 * 2**30
"""Only a read that never ends brings the log to this size. Nothing is then committed, to spare the disk."""

_BRIEF_WAIT = 0.02
_LOOK_EVERY = 0.1
_MOST_PASSES, _FEW_PAGES = 4, 100

log = structlog.get_logger()


class Log:
    def __init__(self, path: Path) -> None:
        self._file = Path(f"{path.resolve()}-wal")
        self._connection = file.connect(path)
        self._connection.execute(f"PRAGMA journal_size_limit = {USUAL_BYTES}")
        self._thread = ThreadPoolExecutor(1, "store")
        self._attempt: Future[None] | None = None
        self._next_look: asyncio.TimerHandle | None = None
        self._size = 0
        self._copied = -1
        self._quiet_above = math.inf

    @property
    def needs_quiet(self) -> bool:
        """Whether no transaction should begin. SQLite's lock keeps things safe, and this gives the thread its turn."""
        return self._size > self._quiet_above

    def require_room(self) -> None:
        if self._size > MOST_BYTES and self._measure() > MOST_BYTES:
            raise Failure("the write-ahead log is full, because another program keeps a read open on the store; end it")

    def tend(self) -> None:
        """The event loop calls this after each commit. It then goes on by itself until the log is short."""
        self._next_look = self._next_look or asyncio.get_running_loop().call_later(_LOOK_EVERY, self._look)

    async def beside(self, read: Callable[[sqlite3.Connection], T]) -> T:
        """Runs a read that may be long. It has the log's own thread, so that such reads cannot keep the log growing."""

        def body() -> T:
            self._shorten()
            with self._connection:
                self._connection.execute("BEGIN")
                return read(self._connection)

        return await asyncio.wrap_future(self._thread.submit(body))

    def close(self) -> None:
        if self._next_look:
            self._next_look.cancel()
        self._thread.shutdown(cancel_futures=True)
        self._connection.close()

    def _look(self) -> None:
        self._next_look = None
        if self._measure() > USUAL_BYTES:
            if not self._attempt or self._attempt.done():
                self._attempt = self._thread.submit(self._shorten)
            self.tend()

    def _measure(self) -> int:
        with suppress(OSError):
            self._size = self._file.stat().st_size
        return self._size

    def _shorten(self) -> None:
        if self._measure() <= USUAL_BYTES:
            return
        try:
            self._restart()
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                log.error("the store could not write its log back", cause=str(error))
        finally:
            self._quiet_above = math.inf
        self._measure()

    def _restart(self) -> None:
        execute, before = self._connection.execute, self._copied
        self._quiet_above = self._size + URGENT_BYTES  # Commits may outrun a slow disk.
        done = 0
        for _ in range(_MOST_PASSES):  # Each copies what was committed during the last, and so is shorter.
            [(_, _, self._copied)] = execute("PRAGMA wal_checkpoint(PASSIVE)")
            if self._copied - done <= _FEW_PAGES:
                break
            done = self._copied
        # If nothing could be copied, one reader has stayed since the last attempt, and no wait is likely to outlast it.
        patience = 0 if self._copied == before else file.LOCK_WAIT if self._size > URGENT_BYTES else _BRIEF_WAIT
        execute(f"PRAGMA busy_timeout = {round(patience * 1000)}")
        self._quiet_above = 0
        [(is_busy, _, self._copied)] = execute("PRAGMA wal_checkpoint(RESTART)")
        if not is_busy:
            self._copied = -1
            # The first commit to a new log waits for the disk and cuts the file, so it is made here.
            with self._connection:
                execute("BEGIN IMMEDIATE")
                [(version,)] = execute("PRAGMA user_version")
                execute(f"PRAGMA user_version = {version}")
