"""Runs each transaction on a thread, with a connection from the pool."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import TypeVar
from weakref import WeakValueDictionary

from gateway.model.errors import ConfigError
from gateway.state.backend import Access, Connection, Failure
from gateway.state.postgres.database import CONNECTIONS, Database, Unreachable
from gateway.state.postgres.pipe import Cutter, Pipe, transaction
from gateway.state.schema import MIGRATIONS, steps_after

T = TypeVar("T")

_PATIENCE = 2.0
_LONGEST_TRANSACTION = 8.0
_SPELLINGS = {" BLOB": " BYTEA", " REAL": " DOUBLE PRECISION", " TEXT": ' TEXT COLLATE "C"', " WITHOUT ROWID": ""}


class Postgres:
    def __init__(self, url: str) -> None:
        self._database = Database(url)
        try:
            with self._database.single() as session, transaction(session, Access("apart")) as pipe:
                _migrate(pipe)
        except Failure as error:
            raise ConfigError(f"state: cannot open the store ({error})") from None
        self._running: set[Cutter] = set()
        self._room = asyncio.Semaphore(CONNECTIONS)
        self._queues: WeakValueDictionary[Access, asyncio.Lock] = WeakValueDictionary()
        self._threads = ThreadPoolExecutor(CONNECTIONS, "store")
        self._unreachable_at = self._failed_at = 0.0

    async def run(self, body: Callable[[Connection], T], access: Access, committed: Callable[[T], None]) -> T:
        loop, place = asyncio.get_running_loop(), await self._queue(access)
        cutter = Cutter()
        self._running.add(cutter)

        def transact() -> T:
            with self._database.pooled() as session, cutter.watching(session), transaction(session, access) as pipe:
                return body(pipe)

        def give_up() -> None:
            self._unreachable_at = time.monotonic()
            cutter.cut()

        async def attend() -> T:
            async with place:
                watchdog = loop.call_later(_LONGEST_TRANSACTION, give_up)
                try:
                    outcome = await loop.run_in_executor(self._threads, transact)
                except Failure as failure:
                    self._failed_at = time.monotonic()
                    if isinstance(failure, Unreachable):
                        give_up()
                    raise
                finally:
                    watchdog.cancel()
                    self._running.discard(cutter)
            committed(outcome)
            return outcome

        task = loop.create_task(attend())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task])  # The thread is still changing the caller's objects.
            raise

    def close(self) -> None:
        for cutter in list(self._running):
            cutter.cut()
        self._threads.shutdown()
        self._database.close()

    async def _queue(self, access: Access) -> AsyncExitStack:
        """Those that want the same lock queue here, so that one busy principal takes one connection and not all.

        A queue that moves has no time limit: upstream has been paid for a response that waits here to be judged.
        """
        since = time.monotonic()
        async with AsyncExitStack() as place:
            if access.names or access.kind in ("exclusive", "long read"):
                await place.enter_async_context(self._queues.setdefault(access, asyncio.Lock()))
            await place.enter_async_context(self._room)
            if self._unreachable_at > since or self._failed_at > since + _PATIENCE:
                raise Failure("a transaction that this one waited behind has failed")
            return place.pop_all()


def _migrate(pipe: Pipe) -> None:
    """Replicas that start together take turns, and all but the first find nothing to do."""
    pipe.write("SET LOCAL lock_timeout = 0")
    pipe.write("SET LOCAL statement_timeout = '10min'")
    pipe.lock(["schema"])
    tables = pipe.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    if not tables:
        pipe.write("CREATE TABLE ptc_gateway AS SELECT 0 AS version")
    elif ("ptc_gateway",) not in tables:
        raise ConfigError("state: this schema has another program's tables; give the gateway a database of its own")
    [(version,)] = pipe.execute("SELECT version FROM ptc_gateway")
    for statement in steps_after(version, "state"):
        for theirs, ours in _SPELLINGS.items():
            statement = statement.replace(theirs, ours)
        pipe.write(statement)
    pipe.write("UPDATE ptc_gateway SET version = ? WHERE version < ?", [len(MIGRATIONS)] * 2)
