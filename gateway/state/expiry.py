"""Deletes what has not been used for a month. The outbox, and the rows that name a process, empty themselves."""

import asyncio
from collections.abc import Mapping
from functools import partial

from gateway.state import totals
from gateway.state.evidence import Evidence
from gateway.state.journal import Entry
from gateway.state.records import (
    AgentCall,
    AgentSession,
    AgentTurn,
    Attribution,
    Block,
    Hold,
    Job,
    NamedConversation,
    ProgramRecord,
    Reply,
    Round,
    Run,
    SeenItem,
    Source,
    Step,
    Tag,
    Wait,
    Window,
)
from gateway.state.sign_outs import SignOut
from gateway.state.store import Store
from gateway.state.transaction import Transaction

RETENTION = 30 * 24 * 3600.0

_KINDS = (SeenItem, Reply, Job, Round, Wait, Hold, Source, Step, ProgramRecord, Run, NamedConversation, Window)
_TABLES = tuple(
    kind.table for kind in (*_KINDS, AgentCall, AgentTurn, AgentSession, SignOut, Evidence, Attribution, Tag, Entry)
)
_PAGE = 500
_PAGE_BYTES = 2**20
_FINISHED = (
    "SELECT instance FROM chains WHERE used_at < ? AND instance <> ? "
    "AND instance NOT IN (SELECT instance FROM replicas) "
    "AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.instance = chains.instance)"
)


async def expire(store: Store) -> None:
    """Walk each table a page at a time, so that no request waits long behind the sweep."""
    await store.run(_renew_blocks)
    store = store.apart("expiry")
    for table in _TABLES:
        after: str | None = ""
        while after is not None:
            after = await store.run(partial(_expire_page, table=table, after=after))
            await asyncio.sleep(0)
    await store.run(lambda tx: tx.execute("DELETE FROM set_aside WHERE created_at < ?", [tx.now - RETENTION]))
    while await store.run(partial(totals.expire, retention=RETENTION, most=_PAGE)):  # noqa: ASYNC110
        await asyncio.sleep(0)
    for (instance,) in await store.read(lambda tx: tx.execute(_FINISHED, [tx.now - RETENTION, store.instance])):
        await store.run(partial(_forget, instance=instance, own=store.instance), chain=instance)


def _renew_blocks(tx: Transaction) -> None:
    """Loading a block seals it again under the newest secret, so that it outlasts the rotation of that."""
    tx.write("DELETE FROM blocks WHERE expires_at < ?", [tx.now])
    tx.select(Block, "true")


async def expire_tallies(store: Store, windows: Mapping[str, float]) -> None:
    """Deletes those whose last use has left its window. `windows` has today's, by meter, which may be longer."""
    found = True
    while found:
        found = await store.apart("expiry").run(partial(_expire_tallies, windows=windows))
        await asyncio.sleep(0)


def _expire_tallies(tx: Transaction, windows: Mapping[str, float]) -> bool:
    over = " AND ".join(["ends_at < ?", *["(meter <> ? OR last_at < ?)"] * len(windows)])
    bounds = [tx.now, *(bound for meter, window in windows.items() for bound in (meter, tx.now - window))]
    page = f"SELECT id FROM tallies WHERE {over} LIMIT {_PAGE}"
    # The outer test is for a row that another replica charges meanwhile.
    return bool(tx.execute(f"DELETE FROM tallies WHERE id IN ({page}) AND {over} RETURNING id", bounds * 2))


def _forget(tx: Transaction, instance: str, own: str) -> None:
    """An instance that comes back after this begins a new chain, at sequence 1."""
    if tx.execute(f"{_FINISHED} AND instance = ?", [tx.now - RETENTION, own, instance]):
        for table in ("chains", "cursors"):
            tx.write(f"DELETE FROM {table} WHERE instance = ?", [instance])


def page_end(tx: Transaction, table: str, after: str) -> str | None:
    """Returns the last id of the page that follows `after`, if there is one. Large records make a page shorter."""
    last, room = None, _PAGE_BYTES
    for id, size in tx.execute(
        f"SELECT id, length(record) FROM {table} WHERE id > ? ORDER BY id LIMIT ?", [after, _PAGE]
    ):
        last = str(id)
        if (room := room - size) < 0:
            break
    return last


def _expire_page(tx: Transaction, table: str, after: str) -> str | None:
    last = page_end(tx, table, after)
    tx.write(f"DELETE FROM {table} WHERE id > ? AND id <= ? AND used_at < ?", [after, last, tx.now - RETENTION])
    return last
