"""What a request costs under `limits`, with ten keys in the store and with very many."""

import json
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

from benchmarks.contenders import Invalid, gateway, write_policy
from benchmarks.measure import Lane, take_turns, warm_lanes
from benchmarks.results import Outcome, Row, Run, at_most
from benchmarks.running import ask_store
from benchmarks.workloads import FRESH, ONE_CALL

_LIMITS = {"fair-use": {"per": ["user"], "window": "24h", "calls": 100, "requests": 100}}
_METERS = 2
_FEW = 10
_COPIES = """
CREATE TEMP TABLE samples AS SELECT * FROM tallies GROUP BY meter;
DELETE FROM tallies;
WITH RECURSIVE users (number) AS (VALUES (1) UNION ALL SELECT number + 1 FROM users WHERE number < {users})
INSERT INTO tallies (id, record, used_at, meter, amount, tenant, last_at, ends_at)
SELECT 'tally_' || lower(hex(randomblob(16))), record, used_at, meter, amount, tenant, last_at, ends_at + number / 1e6
FROM users CROSS JOIN samples;
"""


def keys(run: Run) -> Outcome:
    """Each measured request is a new user's, so that no cache spares the larger store a search."""
    folder = write_policy(run.scratch, {"limits": _LIMITS})
    workload = replace(ONE_CALL, request=json.dumps(json.loads(ONE_CALL.request) | {"user": FRESH.decode()}).encode())
    with warm_lanes([(gateway("limits", folder), workload)] * 2, run.scratch, run.requests) as lanes:
        sizes = dict(zip(lanes, (_FEW, run.keys), strict=True))
        for lane, size in sizes.items():
            _fill(lane, size)
        few, many = results = take_turns(lanes, run.rounds, run.requests)
        for lane, size in sizes.items():
            _check(lane, size)
    rows: dict[str, Row] = {
        name: {"Keys at the start": size, "CPU ms": figures.cpu_ms, "Resident MB": figures.resident_mb}
        for name, size, figures in zip(("few keys", "many keys"), sizes.values(), results, strict=True)
    }
    target = at_most(f"Growth of CPU from {_FEW} keys of a limit to {run.keys:,}", many.cpu_ms / few.cpu_ms, 1.1)
    return Outcome("A request under a limit for each user", rows, [target])


def _fill(lane: Lane, users: int) -> None:
    """Puts this many users in place of those of the warm-up. Requests would take an hour.

    Each row is a copy of a real one, under a random id and in random order. A new user's request reads none of them,
    so what counts is their number, their size and the shape of the indexes.
    """
    # A gateway that cannot note how far it has delivered, while this holds the lock, delivers those events again.
    while ask_store(lane.server.folder, "SELECT 1 FROM outbox"):
        time.sleep(0.05)
    with closing(sqlite3.connect(lane.server.folder / "state.db", timeout=60)) as store:
        store.execute("PRAGMA cache_size = -2000000")  # In KiB. A million users take 1.3 GB.
        store.executescript(_COPIES.format(users=users))
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _check(lane: Lane, users: int) -> None:
    counts = ask_store(lane.server.folder, "SELECT count(*) FROM tallies GROUP BY meter")
    if len(counts) != _METERS or not all(users < count <= users + lane.calls for count in counts):
        raise Invalid(f"the store has {counts} keys, and should have {users} and one for each request")
