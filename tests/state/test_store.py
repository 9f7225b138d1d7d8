import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal

import pytest

from gateway.audit.events import PolicyLoaded
from gateway.model.askers import NOBODY
from gateway.model.errors import ConfigError, Unavailable
from gateway.state.journal import Entry
from gateway.state.records import ProgramRecord, Reply, Run, Window
from gateway.state.schema import MIGRATIONS

OLD, NEW = "the older secret of two", "the newer secret of two"

only_sqlite = pytest.mark.parametrize("state", ["sqlite"], indirect=True)


def test_a_store_from_a_newer_gateway_is_refused_and_left_alone(transact, opened, execute, state, path):
    transact(lambda tx: None)
    change, ask = ("PRAGMA user_version", "PRAGMA user_version")
    if state != path:
        change, ask = "UPDATE ptc_gateway SET version", "SELECT version FROM ptc_gateway"
    execute(f"{change} = {len(MIGRATIONS) + 1}")
    with pytest.raises(ConfigError, match="upgrade the gateway"):
        opened(lease=1)
    assert (execute(ask), execute("SELECT * FROM replicas")) == ([(len(MIGRATIONS) + 1,)], [])


def test_another_program_s_database_is_refused_and_left_alone(opened, execute, state, path):
    def contents():
        return path.read_bytes() if state == path else execute("SELECT relname FROM pg_class ORDER BY 1")

    execute("CREATE TABLE customers (name TEXT)")
    before = contents()
    with pytest.raises(ConfigError, match="another program"):
        opened()
    assert contents() == before


@only_sqlite
def test_a_file_that_is_no_database_is_refused(opened, path):
    path.write_text("version: 1\n" * 100)
    with pytest.raises(ConfigError, match="cannot open the store"):
        opened()


@only_sqlite
def test_only_its_owner_can_read_it(opened, path):
    with opened(lease=1):
        assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}


@only_sqlite
def test_a_file_serves_one_gateway_at_a_time(opened, transact):
    with opened(lease=1):
        with pytest.raises(ConfigError, match="another gateway is using this store"):
            opened(lease=1)
        assert transact(lambda tx: tx.get(Run, "a tool can still look")) is None
    with opened(lease=1) as store:
        assert store.instance == "test"


def test_a_record_and_its_event_commit_together_or_not_at_all(transact, execute):
    def decide(tx):
        tx.add(Run(id="run_1", started_at=0))
        tx.events.append(PolicyLoaded(mode="enforce"))

    def rows():
        return [len(execute(f"SELECT 1 FROM {table}")) for table in ("runs", "chains", "outbox")]

    transact(lambda tx: tx.execute("ALTER TABLE outbox RENAME TO away"))
    with pytest.raises(Unavailable):
        transact(decide)
    execute("ALTER TABLE away RENAME TO outbox")
    assert rows() == [0, 0, 0]
    transact(decide)
    assert rows() == [1, 1, 1]


def test_a_transaction_that_raises_leaves_nothing_for_the_next(opened):
    def fail(tx):
        tx.execute("INSERT INTO claims VALUES ('a', 'b', 'c')")
        raise KeyError

    async def main(store):
        with pytest.raises(KeyError):
            await store.run(fail)
        return await store.run(lambda tx: tx.execute("SELECT * FROM claims"))

    with opened() as store:
        assert asyncio.run(main(store)) == []


def test_a_reply_is_sealed_and_opens_only_while_its_secret_is_in_the_ring(transact, execute):
    reply = Reply(id="reply_1", key="key", run_id="run_1", parts=["resp_planted"])
    transact(lambda tx: tx.add(reply), OLD)
    assert b"planted" not in execute("SELECT record FROM replies")[0][0]
    assert transact(lambda tx: tx.get(Reply, reply.id), NEW, OLD) == reply
    assert transact(lambda tx: tx.get(Reply, reply.id), NEW) is None


def test_any_text_can_hold_a_nul(transact):
    odd = "a\0b?%s$1"
    program = ProgramRecord(id="p", call_id=odd, principal=odd, run_id=odd, sha256=odd, size=0, started_at=1e9 + 0.125)
    reply = Reply(id="reply_1", key=odd, run_id=odd)
    transact(lambda tx: [tx.add(program), tx.add(reply)])
    assert transact(lambda tx: [tx.get(ProgramRecord, "p"), *tx.find(Reply, "key", [odd])]) == [program, reply]
    assert transact(lambda tx: tx.execute("SELECT started_at FROM programs")) == [(program.started_at,)]


VIEWS = {
    "its principal": lambda store, number: store.of("ann"),
    "no scope": lambda store, number: store,
    "shared records": lambda store, number: store.of_shared(f"session {number}", lambda tx: ["bob", "ann"]),
}


@pytest.mark.parametrize("other", VIEWS)
def test_stores_that_open_together_lose_no_update_and_fork_no_chain(opened, transact, execute, state, path, other):
    def charge(tx):
        window = tx.update(Window(id="ann's"))
        window.used["calls"] = window.used.get("calls", Decimal(0)) + 1
        tx.events.append(PolicyLoaded(mode="enforce"))

    async def main(first, second):
        views = [view for number in range(25) for view in (first.of("ann"), VIEWS[other](second, number))]
        unscoped = [store.apart().run(lambda tx: tx.events.append(PolicyLoaded(mode="enforce"))) for store in views]
        await asyncio.gather(*(view.run(charge) for view in views), *unscoped)

    if state == path:
        transact(lambda tx: None)  # A file is not for two processes to make at once.
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        stores = [stack.enter_context(store) for store in pool.map(lambda _: opened(), range(4))]
        asyncio.run(main(*stores[:2]))
    assert transact(lambda tx: tx.get(Window, "ann's").used) == {"calls": 50}
    assert execute("SELECT sequence FROM outbox ORDER BY 1") == [(number,) for number in range(1, 101)]


def test_a_large_commit_is_kept_whole_in_small_rows(transact, execute):
    def work(tx):
        for number in range(250):
            tx.add(Run(id=f"run_{number}", started_at=number))
            tx.events.append(event := PolicyLoaded(mode=str(number), conversation_key="convo_1"))
            tx.journal.setdefault((NOBODY, None), []).append(event)

    transact(work)
    assert sorted(run.started_at for run in transact(lambda tx: tx.select(Run, "true"))) == list(range(250))
    rows = execute("SELECT sequence, events, position, length(lines) FROM outbox ORDER BY 1")
    assert [row[:2] for row in rows] == [(64, 64), (128, 64), (192, 64), (250, 58)]
    assert [row[2] + row[3] for row in rows] == [row[2] for row in rows[1:]] + [
        *execute("SELECT written FROM chains")[0]
    ]
    entries = transact(lambda tx: tx.select(Entry, "true ORDER BY id"))
    assert [int(event["mode"]) for entry in entries for event in entry.events] == list(range(250))
    assert {len(entry.events) for entry in entries} == {50}


def test_a_deleted_record_is_not_found_again_unless_it_is_added(transact):
    def work(tx):
        for id in "ab":
            tx.delete(Run, id)
        tx.add(Run(id="b", started_at=2))
        return tx.get(Run, "a")

    transact(lambda tx: [tx.add(Run(id=id, started_at=1)) for id in "ab"])
    assert transact(work) is None
    assert transact(lambda tx: tx.select(Run, "true")) == [Run(id="b", started_at=2)]


def test_a_commit_does_not_wait_for_a_query_and_the_query_sees_one_moment(opened):
    def query(tx):
        before = tx.execute("SELECT count(*) FROM runs")
        begun.set()
        return committed.wait(20), before, tx.execute("SELECT count(*) FROM runs")

    async def main(store):
        asked = asyncio.create_task(store.for_queries().read(query))
        await asyncio.to_thread(begun.wait)
        await store.run(lambda tx: tx.add(Run(id="run_1", started_at=0)))
        committed.set()
        return await asked

    begun, committed = threading.Event(), threading.Event()
    with opened() as store:
        assert asyncio.run(main(store)) == (True, [(0,)], [(0,)])
