"""Operators add and lift blocks here."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from gateway.audit.events import BlockAdded, BlockRemoved
from gateway.audit.sanitise import clean, clean_message
from gateway.facts.times import timestamp
from gateway.guard.audit_context import AuditContext
from gateway.guard.blocks.in_force import Blocks, covers_call, finding_of, names
from gateway.guard.holds import holds
from gateway.model.approvers import Approver
from gateway.model.askers import Asker
from gateway.model.errors import BadRequest, Unavailable
from gateway.state.records import Block, Hold
from gateway.state.store import Store
from gateway.state.transaction import Transaction

T = TypeVar("T")

MOST_BLOCKS = 10_000


class BlockEditor:
    def __init__(self, blocks: Blocks, store: Store, audit: Callable[[], AuditContext]) -> None:
        self._blocks = blocks
        self._store = store
        self._audit = audit

    async def listed(self, approver: Approver) -> list[Block]:
        await self._blocks.refresh()
        return [block for block in self._blocks.in_force() if approver.sees(block.tenant)]

    async def add(self, block: Block, operator: Approver) -> None:
        """Adds the block, and rejects the pending holds that it covers."""
        _require_operator(operator)
        if not operator.sees(block.tenant):
            raise BadRequest("OPERATOR_REQUIRED", "You may block only within your own tenants. Name one.", 403)

        def work(tx: Transaction) -> None:
            [(count,)] = tx.execute("SELECT count(*) FROM blocks WHERE expires_at IS NULL OR expires_at > ?", [tx.now])
            if count >= MOST_BLOCKS:
                raise BadRequest("TOO_MANY_BLOCKS", f"{MOST_BLOCKS} blocks are in force. Lift some first.", 409)
            audit = self._record(tx, BlockAdded, tx.add(block), operator, block.reason)
            for hold in tx.select(Hold, "status = 'pending'") if audit.enforced else ():
                if names(block, hold) and covers_call(block, hold.tool, hold.caller):
                    hold.denial = finding_of(block)
                    holds.close(tx, hold, "rejected", operator.name, hold.denial.message)

        await self._change(work)

    async def lift(self, id: str, operator: Approver, reason: str) -> Block:
        _require_operator(operator)

        def work(tx: Transaction) -> Block:
            block = tx.get(Block, id)
            if block is None or not (block.is_in_force(tx.now) and operator.sees(block.tenant)):
                raise BadRequest("BLOCK_NOT_FOUND", "There is no such block. It may have expired.", 404)
            tx.delete(Block, id)
            self._record(tx, BlockRemoved, block, operator, reason)
            return block

        return await self._change(work)

    async def _change(self, work: Callable[[Transaction], T]) -> T:
        outcome = await self._store.run(work)
        with suppress(Unavailable):  # It is committed, and `Blocks` goes on trying.
            await self._blocks.refresh()
        return outcome

    def _record(
        self, tx: Transaction, kind: type[BlockAdded | BlockRemoved], block: Block, operator: Approver, reason: str
    ) -> AuditContext:
        audit = self._audit()
        audit.principal = block.principal and clean(block.principal)
        audit.identify(Asker(user=block.user, tenant=block.tenant))
        event = kind(
            block_id=block.id,
            tool=block.tool and clean(block.tool),
            approver=clean(operator.name),
            reason=clean_message(reason) or None,
            expires_at=timestamp(block.expires_at) if block.expires_at else None,
        )
        audit.add(tx, event)
        return audit


def _require_operator(approver: Approver) -> None:
    if not approver.is_operator:
        raise BadRequest("OPERATOR_REQUIRED", "Only an operator may do this. See `operators` in the settings.", 403)
