"""The overview's figures, by hour, tenant and principal. They are committed with the events that they count."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from gateway.audit import figures
from gateway.audit.events import Event
from gateway.state.transaction import Transaction

HOUR = 3600
DENIALS = "denials"
"""The figure of a row that has a denial's `code`, `subject` and `enforced`."""

_KEY = "hour, tenant, principal, figure, code, subject, enforced"
_ADD = (
    f"INSERT INTO totals ({_KEY}, amount) VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
    f"ON CONFLICT ({_KEY}) DO UPDATE SET amount = totals.amount + excluded.amount"
)


def add(tx: Transaction, groups: Iterable[tuple[str | None, Sequence[Event]]]) -> None:
    """Counts each tenant's events."""
    rows: defaultdict[tuple[str, str, str, str, str, int], float] = defaultdict(float)
    for tenant, events in groups:
        digest = _digests(tx, tenant)[0] if tenant else ""
        for event in tx.paced(events):
            whose = digest, event.principal or ""
            for figure, amount in figures.amounts(event).items():
                rows[*whose, figure, "", "", 1] += amount
            if found := figures.denial(event):
                rows[*whose, DENIALS, found.code.replace("\0", ""), found.subject, int(found.enforced)] += 1
    # In one order, so that no two transactions can deadlock.
    tx.insert(_ADD, [[int(tx.now // HOUR), *key, amount] for key, amount in sorted(rows.items()) if amount])


def summed(tx: Transaction, by: str, since: float, tenants: Collection[str] | None) -> list[Any]:
    """Returns the columns `by` and a sum for each of their values. `tenants` of None admits all."""
    digests = [digest for tenant in tenants or () for digest in _digests(tx, tenant)]
    seen = "true" if tenants is None else f"tenant IN ({','.join('?' * len(digests))})" if digests else "false"
    sql = f"SELECT {by}, sum(amount) FROM totals WHERE hour >= ? AND {seen} GROUP BY {by}"
    return tx.execute(sql, [int(since // HOUR), *digests])


def expire(tx: Transaction, retention: float, most: int) -> bool:
    """Deletes up to so many of the old rows, and returns whether it found any."""
    old = tx.execute(
        f"SELECT {_KEY} FROM totals WHERE hour < ? ORDER BY {_KEY} LIMIT ?", [int((tx.now - retention) // HOUR), most]
    )
    if old:
        tx.write(f"DELETE FROM totals WHERE ({_KEY}) <= (?, ?, ?, ?, ?, ?, ?)", old[-1])
    return bool(old)


def _digests(tx: Transaction, tenant: str) -> list[str]:
    return tx.digests(f"totals tenant {tenant}")
