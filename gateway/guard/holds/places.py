"""Shares a principal's `approvals.max_open` places among its parties: its tenants, or its users that have no tenant.

One party may take every free place. When none is free, the party with the most gives up its newest hold to one that has
at least two fewer.
"""

from collections import defaultdict

from gateway.guard.request_state import RequestState
from gateway.model.askers import Asker
from gateway.model.verdicts import Finding
from gateway.state.records import Wait
from gateway.state.transaction import Transaction

_PENDING = "FROM holds WHERE status = 'pending' AND principal = ?"


def party_of(tx: Transaction, asker: Asker) -> str:
    return tx.digests(f"party tenant {asker.tenant}" if asker.tenant else f"party user {asker.user or ''}")[0]


def when_full(state: RequestState) -> Finding:
    message = f"This client already has {state.policy.max_open_holds} calls waiting for approval."
    return Finding("deny", "TOO_MANY_HOLDS", message, "approvals.max_open")


def find(tx: Transaction, state: RequestState, wanted: int) -> tuple[int, list[str]]:
    """Returns how many of the `wanted` places this request can have, and the holds that must close for that."""
    [(count,)] = tx.execute(f"SELECT count(*) {_PENDING}", [state.principal])
    if (free := state.policy.max_open_holds - count) >= wanted:
        return wanted, []
    pending = tx.execute(f"SELECT id, wait {_PENDING} ORDER BY id", [state.principal])
    parties = {wait.id: wait.party for wait in tx.find(Wait, "id", {wait for _, wait in pending})}
    holds: defaultdict[str, list[str]] = defaultdict(list)
    for id, wait in pending:
        holds[parties.get(wait, "")].append(id)
    own = len(holds.pop(party_of(tx, state.asker), []))
    displaced = []
    while free < wanted and len(most := max(holds.values(), key=len, default=[])) >= max(own + free, 0) + 2:
        tx.give_way()
        displaced.append(most.pop())
        free += 1
    return free, displaced
