"""Where people meet the guard: they decide holds and stop programs here, and held requests wait here."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal

from gateway.audit.events import Event, HoldClosed
from gateway.audit.sanitise import clean_message
from gateway.guard import programs
from gateway.guard.audit_context import AuditContext
from gateway.guard.budgets.ledger import refund
from gateway.guard.holds import holds
from gateway.guard.holds.quorum import Quorum
from gateway.model.approvers import Approver
from gateway.model.errors import BadRequest, Unavailable
from gateway.model.verdicts import Finding
from gateway.policy.live import LivePolicy
from gateway.policy.policy import Policy
from gateway.state.peers import News
from gateway.state.records import Hold, ProgramRecord, Wait
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_RETRY = 1.0
_ONLY_OBSERVING = "This gateway only observes, so it cannot stop a program. Stop the application, or set mode: enforce."


class Approvals:
    def __init__(self, policy: LivePolicy, store: Store, *, enforcing: bool) -> None:
        self._enforcing = enforcing
        self._live = policy
        self._store = store
        self._waiters: list[dict[str, asyncio.Future[None]]] = []
        """For each request that waits in this process, its holds. Two streams can wait on one background response."""
        self.stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._chores: set[asyncio.Task[None]] = set()
        self._patrolling = False
        store.listeners.append(self._wake)
        store.peers.on_news.append(self._hear)
        store.peers.on_beat.append(lambda: self._later(0, self._patrol))

    @property
    def policy(self) -> Policy:
        return self._live.current

    async def decide(
        self, ids: Sequence[str], outcome: Literal["approved", "rejected"], approver: Approver, reason: str = ""
    ) -> list[Hold]:
        """Decides all of these holds, or none: 404 for one that is unknown, 403 for another's, 409 for a closed one."""

        def work(tx: Transaction) -> list[Hold]:
            found = [self._decidable(tx, id, approver, approving=outcome == "approved") for id in dict.fromkeys(ids)]
            for hold in found:
                if outcome == "approved":
                    holds.approve(tx, hold, approver, reason, self.policy)
                else:
                    holds.close(tx, hold, outcome, approver.name, reason)
            return found

        return await self._store_of(ids).run(work)

    async def unfold(self, id: str, approver: Approver) -> None:
        """Lets an approver who may decide this hold read its secrets. It refuses as `decide` does."""
        await self._store_of([id]).run(lambda tx: holds.unfold(tx, self._decidable(tx, id, approver), approver.name))

    async def stop_program(self, id: str, approver: Approver, reason: str) -> None:
        """Has the program's next response or request refused. What was released for it cannot be recalled."""

        def work(tx: Transaction) -> None:
            program = tx.get(ProgramRecord, id)
            if program is None or not approver.sees(program.asker.tenant):
                raise BadRequest("PROGRAM_NOT_FOUND", "There is no such program.", 404)
            if program.status not in ("running", "abandoned"):
                raise BadRequest("PROGRAM_ENDED", f"This program has already ended as {program.status}.", 409)
            if not self._enforcing:
                raise BadRequest("NOT_ENFORCING", _ONLY_OBSERVING, 409)
            said = clean_message(f"An operator stopped this program{f': {reason}' if reason else '.'}")
            for wait in tx.select(Wait, "true"):
                if id in wait.programs:
                    holds.close_all(tx, wait, "rejected", approver.name, said)
                    # Its end must not count calls that will now never run.
                    refund(tx, wait.reserved)
                    tx.add(wait).reserved = []
            audit = AuditContext(self.policy.revision, True, policy=self.policy)
            programs.attribute(audit, program)
            program.stopped_by = approver.name
            programs.stop(tx, audit, [tx.add(program)], Finding("stop", "PROGRAM_STOPPED", said, "operator"))

        await self._store.run(work)

    async def wait(self, wait: Wait, gone: asyncio.Future[None]) -> None:
        """Return once every hold has closed. If the application leaves first, raise: nothing will be released."""
        loop = asyncio.get_running_loop()
        closed = {id: loop.create_future() for id in wait.holds.values()}
        self._waiters.append(closed)
        try:
            # A hold may have closed between its commit and now.
            self._resolve(await self._store.read(lambda tx: _already_closed(tx, list(closed))))
            decided = asyncio.gather(*closed.values())
            endings: list[asyncio.Future[Any]] = [decided, gone, self.stopping]
            await asyncio.wait(endings, timeout=wait.expires_at - time.time(), return_when=asyncio.FIRST_COMPLETED)
            if gone.done() or (self.stopping.done() and not decided.done()):
                raise Unavailable(
                    "APPROVAL_ABANDONED", "The gateway gave up this request while it waited for approval."
                )
            if not decided.done():
                await self._store.of(wait.principal).run(lambda tx: holds.close_all(tx, wait, "expired"))
        finally:
            self._waiters.remove(closed)

    @asynccontextmanager
    async def decided(self, wait: Wait, gone: asyncio.Future[None]) -> AsyncIterator[None]:
        """Enters once every hold has closed. If that or the block fails, the wait is given up."""
        try:
            await self.wait(wait, gone)
            yield
        except BaseException:
            await self._abandon(wait)
            raise

    async def _abandon(self, wait: Wait) -> None:
        """If the store is down, keep trying: until this is done the wait's reservations are lost to their budgets."""
        try:
            await self._store.of(wait.principal).run(lambda tx: holds.end_wait(tx, wait.id))
        except Unavailable:
            self._later(_RETRY, lambda: self._abandon(wait))

    def watch(self, wait: Wait) -> None:
        """A durable wait's holds expire on time, whether or not anyone asks after its response."""
        self._later(wait.expires_at - time.time() + _RETRY, partial(self._expire, wait))

    async def recover(self) -> None:
        """Ends the waits that a dead process left, and watches those that outlive one."""
        await self._end_strays()
        for wait in await self._store.read(lambda tx: tx.select(Wait, "due_at IS NOT NULL AND owner IS NULL")):
            self.watch(wait)

    def stop(self) -> None:
        with suppress(asyncio.InvalidStateError):
            self.stopping.set_result(None)

    async def _expire(self, wait: Wait) -> None:
        try:
            await self._store.of(wait.principal).run(lambda tx: holds.still_open(tx, wait.id))
        except Unavailable:
            self._later(_RETRY, partial(self._expire, wait))

    async def _end_strays(self) -> None:
        """Whoever waited on a connection to a process that has gone has gone with it."""
        where = "due_at IS NOT NULL AND (due_at < ? OR (owner <> ? AND owner NOT IN (SELECT id FROM replicas)))"
        for wait in await self._store.read(lambda tx: tx.select(Wait, where, [tx.now, self._store.peers.id])):
            end = holds.still_open if wait.durable else holds.end_wait
            await self._store.of(wait.principal).run(partial(end, wait_id=wait.id))

    async def _patrol(self) -> None:
        if not (self._patrolling or self.stopping.done()):
            self._patrolling = True
            try:
                with suppress(Unavailable):
                    await self._end_strays()
            finally:
                self._patrolling = False

    def _hear(self, news: News) -> None:
        if news is not None:
            self._resolve(list(news))
        elif self._waiters:
            self._later(0, self._check)

    async def _check(self) -> None:
        """Another replica may have closed a hold that is waited for here."""
        ids = [id for waiter in self._waiters for id, closed in waiter.items() if not closed.done()]
        try:
            self._resolve(await self._store.read(lambda tx: _already_closed(tx, ids)))
        except Unavailable:
            asyncio.get_running_loop().call_later(_RETRY, self._hear, None)

    def _later(self, seconds: float, work: Callable[[], Coroutine[None, None, None]]) -> None:
        def begin() -> None:
            chore = asyncio.create_task(work())
            self._chores.add(chore)
            chore.add_done_callback(self._chores.discard)

        asyncio.get_running_loop().call_later(seconds, begin)

    def _store_of(self, ids: Sequence[str]) -> Store:
        """Returns the store for changing these holds, for which only their own principals wait."""
        sql = f"SELECT DISTINCT principal FROM holds WHERE id IN ({','.join('?' * len(ids))})"
        return self._store.of_shared("approvals", lambda tx: [principal for (principal,) in tx.execute(sql, ids)])

    def _decidable(self, tx: Transaction, id: str, approver: Approver, *, approving: bool = False) -> Hold:
        hold = tx.get(Hold, id)
        if hold is None or not approver.sees(hold.asker.tenant):
            raise BadRequest("HOLD_NOT_FOUND", "There is no such hold.", 404)
        if objection := Quorum(hold, self.policy).objection(approver, approving=approving):
            raise objection
        if hold.status != "pending" or tx.now >= hold.expires_at:
            raise BadRequest("HOLD_CLOSED", _how_it_closed(hold), 409)
        return hold

    def _wake(self, events: Sequence[Event]) -> None:
        if self._waiters:
            self._resolve([event.hold_id for event in events if isinstance(event, HoldClosed)])

    def _resolve(self, ids: Sequence[str]) -> None:
        for id in ids:
            for waiter in self._waiters:
                if (closed := waiter.get(id)) and not closed.done():
                    closed.set_result(None)


def _how_it_closed(hold: Hold) -> str:
    status = "expired" if hold.status == "pending" else hold.status
    people = [vote.name for vote in hold.votes] if status == "approved" else []
    by = " and ".join(people) or hold.approver
    said = f"This hold has already closed as {status}" + (f", by {by}" if by else "")
    return f"{said}: {hold.reason}" if hold.reason else f"{said}."


def _already_closed(tx: Transaction, ids: Sequence[str]) -> list[str]:
    return [hold.id for hold in tx.find(Hold, "id", ids) if hold.status != "pending"]
