"""The commit that joins a decision to its audit events, and which transactions may run side by side."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Self, TypeVar

import structlog
from pydantic import SecretStr

from gateway.audit.chain import Chain, Link, text_of
from gateway.audit.events import Event
from gateway.audit.keys import Keys
from gateway.model.errors import ConfigError, Unavailable
from gateway.state import journal, totals
from gateway.state.backend import Access, Backend, Connection, Failure
from gateway.state.backlog import Backlog
from gateway.state.peers import Peers
from gateway.state.sqlite.backend import Sqlite
from gateway.state.transaction import Transaction

T = TypeVar("T")

_LARGE_PROBE = 256 * 1024
_ROW_EVENTS = 64
"""In one row of the outbox, so that a sink's batch is read without all the rest of a large commit."""

log = structlog.get_logger()


class Store:
    """A transaction excludes all others that change records, unless it is run on one of the narrower views."""

    def __init__(self, state: Path | SecretStr, keys: Keys, instance: str, *, lease: float | None = None) -> None:
        """A gateway that serves gives a `lease`. A tool that only looks gives none, and no gateway notices it."""
        self.listeners: list[Callable[[Sequence[Event]], None]] = []
        """Told, on the event loop, of the events of each commit that this process makes."""
        self.backlog = Backlog()
        self.instance = instance
        self.peers = Peers()
        self._keys = keys
        self._access = Access("exclusive")
        self._reading = Access("read")
        self._principals: Callable[[Transaction], Collection[str]] | None = None
        self._backend: Backend = (
            Sqlite(state, serving=lease is not None) if isinstance(state, Path) else _postgres(state)
        )
        if lease is not None and isinstance(state, SecretStr):
            try:
                self._join(state, lease)
            except ConfigError:
                self.close()
                raise

    def of(self, principal: str) -> Self:
        """For transactions that change only this principal's records."""
        return self._view(_access=Access("scoped", (f"principal {principal}",)), _principals=None)

    def of_shared(self, name: str, principals: Callable[[Transaction], Collection[str]]) -> Self:
        """For records that several principals use. Once `name` is locked, `principals` says whose else may change."""
        return self._view(_access=Access("scoped", (f"shared {name}",)), _principals=principals)

    def apart(self, *names: str) -> Self:
        """For transactions that load no record. They wait only for others with one of these names."""
        return self._view(_access=Access("apart", names), _principals=None)

    def for_queries(self) -> Self:
        """For reads that may take long, such as the console's. They run one at a time, and no request waits for one."""
        return self._view(_reading=Access("long read"))

    async def run(self, work: Callable[[Transaction], T], *, chain: str | None = None) -> T:
        """Run `work` in one transaction, which commits whole or not at all. It may run on another thread.

        Its events go on this instance's chain. If `chain` names one they go there, and nothing else does meanwhile.
        """

        def body(connection: Connection) -> tuple[T, Sequence[Event], int]:
            tx = Transaction(connection, self._keys, time.time(), self.peers.id)
            if self._principals:
                connection.lock([f"principal {principal}" for principal in self._principals(tx)])
            if chain:
                tx.lock_chain(chain)
            outcome = work(tx)
            tx.save()
            if tx.journal:
                journal.write(tx, self._keys)
                totals.add(tx, ((asker.tenant, events) for (asker, _), events in tx.journal.items()))
            if not tx.events:
                return outcome, (), 0
            self.peers.announce(connection, tx.events)
            return outcome, tx.events, self._post(tx, Chain(chain or self.instance, self._keys))

        return await self._transact(body, self._access)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """`work` sees one moment and takes no lock, so it cannot give way. Nothing that it loads is saved."""
        return await self._transact(
            lambda connection: (work(Transaction(connection, self._keys, time.time())), (), 0), self._reading
        )

    async def probe(self) -> None:
        """Commit a write that leaves nothing behind. Raises `Unavailable`, as a request's commit would.

        After a failure it writes more than a request does, because a full disk may still have room for a little.
        """
        filler = os.urandom(_LARGE_PROBE if self.backlog.is_stalled else 1)

        def write(tx: Transaction) -> None:
            tx.write("INSERT INTO outbox VALUES (?, 0, 0, 0, 0, ?)", [tx.process, filler])
            tx.write("DELETE FROM outbox WHERE instance = ?", [tx.process])
            tx.execute("SELECT 1 FROM chains LIMIT 1")

        await self.apart().run(write)
        if len(filler) == _LARGE_PROBE:
            self.backlog.is_stalled = False

    def close(self) -> None:
        self._backend.close()
        self.peers.close()

    def _join(self, url: SecretStr, lease: float) -> None:
        from gateway.state.postgres.fleet import Fleet

        self.peers = Fleet(url.get_secret_value(), self._keys, self.instance, lease, self.apart().run)
        self.listeners.append(self.peers.note)

    def _view(self, **changes: object) -> Self:
        view = object.__new__(type(self))  # Every request makes one, and `copy` is slow.
        view.__dict__ = self.__dict__ | changes
        return view

    async def _transact(self, body: Callable[[Connection], tuple[T, Sequence[Event], int]], access: Access) -> T:
        try:
            return (await self._backend.run(body, access, self._committed))[0]
        except Failure as error:
            self.backlog.is_stalled = True
            log.error("the store failed", cause=str(error))
            message = "The gateway cannot use its store, so it releases nothing."
            raise Unavailable("STORE_UNAVAILABLE", message) from None

    def _committed(self, commit: tuple[object, Sequence[Event], int]) -> None:
        _, events, posted = commit
        if events:
            self.backlog.size += posted
            self.backlog.is_stalled = False
            for listener in self.listeners:
                listener(events)

    def _post(self, tx: Transaction, chain: Chain) -> int:
        """Returns the bytes that it added to the outbox."""
        texts = [text_of(event) for event in tx.paced(tx.events)]
        tx.lock_chain(chain.instance)
        found = tx.execute("SELECT sequence, mac, written FROM chains WHERE instance = ?", [chain.instance])
        sequence, mac, first = found[0] if found else (*Link(), 0)
        last, position = Link(sequence, mac), first
        for start in tx.paced(range(0, len(texts), _ROW_EVENTS)):
            lines, last = chain.link(last, texts[start : start + _ROW_EVENTS], tx.now)
            data = b"".join(lines)
            row = [chain.instance, last.sequence, len(lines), position, tx.now, data]
            tx.write("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?)", row)
            position += len(data)
        tx.write(
            "INSERT INTO chains VALUES (?, ?, ?, ?, ?) ON CONFLICT (instance) DO UPDATE SET "
            "sequence = excluded.sequence, mac = excluded.mac, written = excluded.written, used_at = excluded.used_at",
            [chain.instance, *last, position, tx.now],
        )
        return int(position - first)


def _postgres(url: SecretStr) -> Backend:
    try:
        from gateway.state.postgres.backend import Postgres
    except ImportError:
        raise ConfigError("state: PostgreSQL needs the postgres extra: pip install '.[postgres]'") from None
    return Postgres(url.get_secret_value())
