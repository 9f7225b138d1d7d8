"""Cursors, gaps and bounds."""

import json
import time

import pytest

from gateway.audit.sink import Entry
from gateway.delivery import outbox, set_aside
from gateway.delivery.spool import Spool
from gateway.state import expiry
from gateway.state.peers import every_instance
from tests.delivery.receivers import Hec
from tests.delivery.running_sinks import routes
from tests.support.gateway import eventually, lines_of


@pytest.fixture
def file(tmp_path):
    return lambda name: {"type": "file", "name": name, "path": tmp_path / name}


def test_an_added_sink_starts_from_the_spool_and_a_removed_one_holds_nothing_back(receiver, deliver, file, tmp_path):
    first = deliver(file("old"))
    first.commit("gone")
    first.drain()
    first.close()
    second = deliver(file("old"), receiver(Hec).settings())
    for _ in range(5):
        second.commit(*["kept"] * 1000)
    eventually(lambda: second.sender.delivered == 5000)
    second.close()
    third = deliver(file("new"), file("old"), receiver(Hec).settings())
    eventually(lambda: third.sender.delivered == 5000)
    third.close()
    deliver(file("old")).drain()
    assert len(lines_of(tmp_path / "old")) == 5001
    assert lines_of(tmp_path / "new") == lines_of(tmp_path / "old")[1:]


def test_what_an_instance_left_behind_is_delivered_under_another_name(receiver, deliver):
    siem = receiver(Hec)
    for instance in ("host-a", "host-b"):
        delivery = deliver(siem.settings(), instance=instance)
        delivery.commit(instance)
        delivery.close()
    siem.up()
    deliver(siem.settings(), instance="host-c").drain()
    assert routes(siem.lines) == ["host-a", "host-b"]


def test_an_idle_outbox_leaves_the_store_alone(deliver, file):
    delivery = deliver(file("a"))
    delivery.commit("a")
    delivery.drain()
    statements = []
    delivery.store._backend._shared.connection.set_trace_callback(statements.append)
    time.sleep(1.2)
    assert statements == []


def test_an_event_that_cannot_be_converted_is_set_aside(deliver, file, tmp_path):
    delivery = deliver(file("a"))
    delivery.sender._sink.convert = lambda line: 1 / 0 if b'"route":"bad"' in line else line
    delivery.commit("a", "bad", "b")
    delivery.drain()
    assert (routes(lines_of(tmp_path / "a")), delivery.set_aside()) == (["a", "b"], ["bad"])


def test_a_burst_larger_than_the_spool_costs_a_healthy_sink_nothing(deliver, file, tmp_path):
    delivery = deliver(file("a"), max_size="64KiB", when_full="drop")
    for _ in range(5):
        delivery.commit(*["x" * 1000] * 600)
    delivery.drain()
    assert len(lines_of(tmp_path / "a")) == 3000


def test_a_gap_is_on_the_chain_that_lost_the_events(receiver, deliver, monkeypatch):
    monkeypatch.setattr(outbox, "_GRACE", 0)
    siem = receiver(Hec)
    earlier = deliver(siem.settings(), instance="earlier")
    for _ in range(100):
        earlier.commit("x" * 1000)
    earlier.close()
    later = deliver(siem.settings(), instance="later", max_size="64KiB", when_full="drop")
    eventually(lambda: later.sender.dropped)
    assert later.outbox.backlog.size == later.rows()[1] < 64 * 1024
    siem.up()
    later.drain()
    gap = json.loads(siem.lines[-1])
    assert (gap["event"], gap["instance"], gap["policy_revision"]) == ("audit.gap", "earlier", "revision")
    assert (gap["first_sequence"], gap["dropped"]) == (1, later.sender.dropped)
    assert siem.sequences == list(range(gap["last_sequence"] + 1, 102))


def test_a_gap_covers_each_earlier_one_that_its_sink_has_not_been_given(receiver, deliver):
    delivery, spool = deliver(receiver(Hec).settings()), Spool(["a", "b"], every_instance)

    def drop_one_row(tx):
        tx.events += spool.drop(tx, "test", 1, tx.now + 1)
        return [(gap.first_sequence, gap.last_sequence, gap.dropped, *gap.sinks) for gap in tx.events]

    def advance(sink, sequence):
        delivery.run(lambda tx: spool.advance(tx, sink, "test", sequence))

    for _ in range(3):
        delivery.commit("x", "y")
    assert delivery.run(drop_one_row) == [(1, 2, 2, "a", "b")]  # This is event 7.
    advance("a", 3)
    advance("b", 1)  # Its batch was on its way during the drop.
    assert delivery.run(drop_one_row) == [(1, 4, 3, "a"), (1, 4, 4, "b")]  # Events 8 and 9.
    advance("a", 9)
    advance("a", 5)  # Another gateway on this store is behind.
    assert delivery.run(drop_one_row) == [(1, 6, 6, "b")]  # Event 10.
    assert delivery.run(drop_one_row) == [(1, 7, 7, "b")]
    assert delivery.run(drop_one_row) == [(1, 9, 9, "b")]
    assert delivery.run(drop_one_row) == [(10, 10, 1, "a"), (1, 10, 10, "b")]


def test_events_that_were_set_aside_are_bounded_and_expire(deliver, file, monkeypatch):
    monkeypatch.setattr(set_aside, "_MOST_BYTES", 400)
    delivery = deliver(file("a"))

    def keep(sink, sequences, age):
        def work(tx):
            tx.now -= age
            set_aside.keep(tx, sink, [(Entry("test", number, b"%100d" % number, b""), "why") for number in sequences])

        delivery.run(work)

    def kept():
        return [(row.sink, int(row.line)) for row in delivery.run(set_aside.listed)]

    keep("a", [1], expiry.RETENTION + 1)
    keep("b", range(1, 10), 0)
    assert kept() == [("a", 1), ("b", 7), ("b", 8), ("b", 9)]
    delivery._wait(expiry.expire(delivery.store))
    assert kept() == [("b", 7), ("b", 8), ("b", 9)]
