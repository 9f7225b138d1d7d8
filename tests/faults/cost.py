"""The figures in docs/reference/operations.md: `python -m tests.faults.cost`."""

import tempfile
import time
from pathlib import Path

import psutil

from tests.faults.load import Load, model, policy
from tests.faults.replicas import audit, started
from tests.support.gateway import eventually
from tests.support.postgres import Postgres, execute

_WARM_UP, _PROGRAMS, _AT_ONCE = 60, 250, 12
_WORK = {
    "statements": "SELECT sum(calls) FROM pg_stat_statements WHERE query !~ '^(BEGIN|COMMIT)'",
    "rows written": "SELECT sum(rows) FROM pg_stat_statements WHERE query ~ '^(INSERT|UPDATE|DELETE)'",
    "WAL bytes": "SELECT pg_current_wal_lsn() - '0/0'",
    "stored bytes": "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname <> 'outbox'",
}


def _cpu_ms(processes):
    return 1000 * sum(sum(process.cpu_times()[:4]) for process in processes)


def _totals(gateways, database):
    audit(gateways)
    totals = {"gateway CPU ms": _cpu_ms(psutil.Process(gateway.process.pid) for gateway in gateways)}
    if database:
        totals["database CPU ms"] = _cpu_ms(database.processes())
        with gateways[0].store() as store:
            totals |= {name: float(store.execute(sql).fetchone()[0]) for name, sql in _WORK.items()}
    return totals


def measure(upstream, database, replicas):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        state = database.database() if database else folder / "state.db"
        with started(folder, upstream, policy(10**9), state, replicas) as gateways:
            if database:
                execute(state, "CREATE EXTENSION pg_stat_statements")
            Load(gateways).run(_WARM_UP, _AT_ONCE)
            load, before, start = Load(gateways), _totals(gateways, database), time.monotonic()
            load.run(_PROGRAMS, _AT_ONCE)
            seconds, after = time.monotonic() - start, _totals(gateways, database)
    assert set(load.outcomes) == {"ok"}, load.outcomes
    requests = load.outcomes["ok"]
    figures = ", ".join(f"{name} {(after[name] - before[name]) / requests:.1f}" for name in after)
    store = "PostgreSQL" if database else "SQLite"
    print(f"{store}, {replicas} replica(s), {requests / seconds:.0f} requests a second. Each: {figures}", flush=True)


def measure_alone(upstream, database):
    """With one request at a time no transaction waits for another, so this bounds how long a principal is locked."""
    with tempfile.TemporaryDirectory() as name:
        state = database.database()
        with started(Path(name), upstream, policy(10**9), state) as gateways:
            load = Load(gateways)
            load.run(_PROGRAMS, 1)
    # A connection reports its times as it closes.
    which = [state.rpartition("/")[2]]
    eventually(lambda: not execute(database.url(), "SELECT 1 FROM pg_stat_activity WHERE datname = %s", which))
    sql = "SELECT xact_commit, active_time + idle_in_transaction_time FROM pg_stat_database WHERE datname = %s"
    commits, milliseconds = (total / load.outcomes["ok"] for total in execute(database.url(), sql, which)[0])
    print(f"PostgreSQL, one request at a time. Each: transactions {commits:.1f}, ms inside them {milliseconds:.1f}")


if __name__ == "__main__":
    server = Postgres(shared_preload_libraries="pg_stat_statements")
    try:
        with model() as url:
            measure(url, None, 1)
            server.start()
            for number in (1, 3):
                measure(url, server, number)
            measure_alone(url, server)
    finally:
        server.remove()
