import asyncio
import re
from functools import partial

import pytest

from gateway.audit.events import PolicyLoaded
from gateway.state import expiry, totals
from gateway.state.records import Block, ProgramRecord, Reply, Round, Run, SeenItem, Window
from gateway.state.schema import steps_after

DAY = 24 * 3600


def one_of_each(name):
    return [
        Run(id=f"run_{name}", started_at=0),
        Window(id=f"window_{name}"),
        ProgramRecord(id=f"program_{name}", call_id="", principal="", run_id="", sha256="", size=0, started_at=0),
        SeenItem(id=f"mark_{name}", key=None, item_key=None, place="", run_id="", seen_at=0),
        Reply(id=f"reply_{name}", key="", run_id=""),
        Round(id=f"round_{name}", run_id="", programs=[], findings=[]),
    ]


@pytest.fixture
def left_after_a_sweep(opened, transact):
    def left():
        with opened() as store:
            asyncio.run(expiry.expire(store))
        tables = [record.table for record in one_of_each("")]
        return transact(lambda tx: {id for table in tables for (id,) in tx.execute(f"SELECT id FROM {table}")})

    return left


def add(transact, records, days_ago):
    def work(tx):
        tx.now -= days_ago * DAY
        for record in records:
            tx.add(record)

    transact(work)


def test_every_kind_of_record_goes_after_thirty_days(transact, left_after_a_sweep, monkeypatch):
    monkeypatch.setattr(expiry, "_PAGE", 2)
    add(transact, [record for name in "abdef" for record in one_of_each(name)], 31)
    add(transact, one_of_each("c"), 29)
    assert left_after_a_sweep() == {record.id for record in one_of_each("c")}


def test_the_days_count_from_the_last_use(transact, left_after_a_sweep):
    add(transact, one_of_each("a"), 31)
    transact(lambda tx: tx.get(Reply, "reply_a"))
    assert left_after_a_sweep() == {"reply_a"}


def test_a_block_goes_only_once_it_has_expired(transact, execute, left_after_a_sweep):
    terms = {"lasting": None, "expired": 1}
    add(transact, [Block(id=id, reason="", added_by="", added_at=0, expires_at=at) for id, at in terms.items()], 400)
    left_after_a_sweep()
    assert execute("SELECT id FROM blocks") == [("lasting",)]


def test_no_table_is_left_out():
    tables = set(re.findall(r"CREATE TABLE (?:IF NOT EXISTS )?(\w+)", " ".join(steps_after(0, ""))))
    assert tables - {*expiry._TABLES, "tallies", "totals"} == {
        "set_aside",
        "chains",
        "cursors",
        "outbox",
        "replicas",
        "claims",
        "blocks",
    }


def test_a_chain_goes_once_its_instance_has_gone_and_its_events_are_delivered(transact, execute, left_after_a_sweep):
    def write(tx, instance, days_ago):
        tx.now -= days_ago * DAY
        tx.events.append(PolicyLoaded(mode="enforce"))
        tx.execute("INSERT INTO cursors (sink, instance, sequence) VALUES ('file', ?, 1)", [instance])

    for instance, days_ago in {"gone": 31, "recent": 29, "undelivered": 31, "running": 31, "test": 31}.items():
        transact(partial(write, instance=instance, days_ago=days_ago), instance=instance)
    execute("DELETE FROM outbox WHERE instance <> 'undelivered'")
    execute("INSERT INTO replicas VALUES ('id', 'running', '', 0)")
    left_after_a_sweep()
    for table in ("chains", "cursors"):
        assert execute(f"SELECT instance FROM {table} ORDER BY 1") == [
            ("recent",),
            ("running",),
            ("test",),
            ("undelivered",),
        ]


def test_large_records_make_a_page_shorter(transact):
    add(transact, [Round(id=f"round_{n}", run_id="x" * 400_000, programs=[], findings=[]) for n in range(5)], 31)
    assert transact(lambda tx: expiry.page_end(tx, "rounds", "")) == "round_2"


def test_old_totals_go_a_page_at_a_time(transact, execute, left_after_a_sweep, monkeypatch):
    monkeypatch.setattr(expiry, "_PAGE", 2)
    now = transact(lambda tx: int(tx.now // totals.HOUR))
    rows = [[hour, "", name, "released", "", "", 1, 1.0] for hour in (1, now - 31 * 24, now) for name in "abc"]
    transact(lambda tx: tx.insert("INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows))
    assert transact(lambda tx: totals.expire(tx, expiry.RETENTION, 2))
    assert len(execute("SELECT 1 FROM totals")) == 7
    left_after_a_sweep()
    assert execute("SELECT hour FROM totals") == [(now,)] * 3
