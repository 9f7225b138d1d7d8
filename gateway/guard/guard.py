"""The guard's front door: an enforcer for each request, and the record of what happens outside one."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from gateway.audit.events import Event, PolicyLoaded, PolicyRejected
from gateway.audit.keys import Keys
from gateway.audit.sanitise import clean, clean_message, sanitise_asker
from gateway.audit_settings import ArgumentPrivacy
from gateway.guard import identity, programs
from gateway.guard.admission.toolbox import Toolbox
from gateway.guard.audit_context import AuditContext
from gateway.guard.blocks.editor import BlockEditor
from gateway.guard.blocks.in_force import Blocks
from gateway.guard.conversation.archive import Archive
from gateway.guard.conversation.conversation import Conversation
from gateway.guard.conversation.owners import Owners
from gateway.guard.conversation.runs import new_run
from gateway.guard.enforcer import Enforcer
from gateway.guard.holds.approvals import Approvals
from gateway.guard.observer import Observer
from gateway.guard.request_state import RequestState
from gateway.model.errors import GatewayError, Refused, Unavailable
from gateway.model.items import Json, Request
from gateway.policy.live import LivePolicy
from gateway.state.expiry import page_end
from gateway.state.records import ProgramRecord
from gateway.state.store import Store
from gateway.state.transaction import Transaction

_ABANDONED_AFTER = 24 * 3600.0


class Guard:
    def __init__(
        self,
        policy: LivePolicy,
        store: Store,
        keys: Keys,
        *,
        enforcing: bool,
        log_source: bool,
        log_arguments: ArgumentPrivacy,
        console: bool,
    ) -> None:
        self.enforcing = enforcing
        self.approvals = Approvals(policy, store, enforcing=enforcing)
        self.blocks = Blocks(store)
        self.block_editor = BlockEditor(self.blocks, store, self.audit)
        self.archive = Archive(store, enforcing=enforcing)
        self.owners = Owners(store)
        self._policy = policy
        self._store = store
        self._keys = keys
        self._log_source = log_source
        self._log_arguments = log_arguments
        self.has_console = console
        self.sanitise = partial(sanitise_asker, keys=keys, privacy=log_arguments)

    def output_limit(self) -> float:
        """Stands in for `Enforcer.output_room` when a response is read that has been judged."""
        return float(self._policy.current.limits.budgets["program"]["output_bytes"])

    def audit(self, principal: str | None = None, request_id: str | None = None, route: str = "") -> AuditContext:
        return AuditContext(
            self._policy.current.revision,
            self.enforcing,
            principal,
            request_id,
            route,
            timeline=self.has_console,
            sanitise=self.sanitise,
            policy=self._policy.current,
        )

    def identify(self, audit: AuditContext, fields: Mapping[str, Json]) -> None:
        """Notes who the request says that it is for, in its headers and in these fields of its body."""
        stated = identity.read(self._policy.current.spec.identity, audit.headers, fields, audit.fixed_tenant)
        audit.identify(stated.inheriting(audit.asker))

    def require_identity(self, audit: AuditContext) -> None:
        if lacking := identity.missing(self._policy.current.spec.identity, audit.asker):
            raise Refused.of(lacking)

    def enforcer(self, audit: AuditContext, request: Request, within: Enforcer | None = None) -> Enforcer:
        """A request `within` another's enforcer adds to that one's response, and shares its run and its labels."""
        principal = audit.principal or ""
        conversation = Conversation(principal, request, within.state.conversation if within else None, audit.asker)
        conversation.is_subagent = identity.is_subagent(audit.headers)
        state = RequestState(
            store=self._store.of(principal),
            keys=self._keys,
            blocks=self.blocks,
            live=self._policy,
            policy=self._policy.current.of(principal),
            log_source=self._log_source,
            log_arguments=self._log_arguments,
            audit=audit,
            principal=principal,
            request=request,
            conversation=conversation,
            run=new_run(time.time()),
            toolbox=Toolbox(request),
        )
        return Enforcer(state) if self.enforcing else Observer(state)

    async def start(self) -> None:
        await self.blocks.refresh()
        await self.announce_policy()
        await self.approvals.recover()

    async def announce_policy(self, changes: tuple[str, ...] = ()) -> None:
        event = PolicyLoaded(mode="enforce" if self.enforcing else "observe", changes=tuple(map(clean, changes)))
        await self.record(self.audit(), event)

    async def announce_rejection(self, cause: str) -> None:
        await self.record(self.audit(), PolicyRejected(message=clean_message(cause)))

    async def announce(self, event: Event) -> None:
        await self.record(self.audit(), event)

    async def record(self, audit: AuditContext, event: Event) -> None:
        if audit.request_id:
            self._store.backlog.require_room()
        try:
            await self._store.apart().run(lambda tx: audit.add(tx, event))
        except Unavailable:
            if self.enforcing:
                raise

    async def record_refusal(self, audit: AuditContext, error: GatewayError) -> None:
        """The refusal stands whether or not the store can take it."""
        with suppress(Unavailable):
            self._store.backlog.require_room()
            await self._store.apart().run(lambda tx: audit.refused(tx, error))

    async def record_if_room(self, audit: AuditContext, event: Event) -> None:
        with suppress(Unavailable):
            self._store.backlog.require_room()
            await self.record(audit, event)

    async def end_idle_programs(self) -> None:
        """A page at a time, as a month's programs are too many for one statement. The search takes no lock."""
        after = ""
        while last := await self._store.read(partial(page_end, table=ProgramRecord.table, after=after)):
            idle = partial(_idle, after=after, last=last)
            if await self._store.read(idle):
                await self._store.run(partial(self._end_idle, idle=idle))
            after = last
            await asyncio.sleep(0)

    def _end_idle(self, tx: Transaction, idle: Callable[[Transaction], list[ProgramRecord]]) -> None:
        for program in idle(tx):
            programs.attribute(audit := self.audit(), program)
            programs.end(tx, audit, tx.add(program), "abandoned")


def _idle(tx: Transaction, after: str, last: str) -> list[ProgramRecord]:
    where = "id > ? AND id <= ? AND status = 'running' AND used_at < ?"
    return tx.select(ProgramRecord, where, [after, last, tx.now - _ABANDONED_AFTER])
