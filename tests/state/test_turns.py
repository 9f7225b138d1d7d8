"""On SQLite, a long transaction gives way, and short ones share a commit."""

import asyncio
import random
import sqlite3
from decimal import Decimal
from functools import partial

import pytest

from gateway.audit.events import RequestPassed
from gateway.model.errors import Unavailable
from gateway.state.records import Run, Window
from gateway.state.sqlite import backend, turn
from tests.delivery.running_sinks import KEY, assert_chained

pytestmark = pytest.mark.parametrize("state", ["sqlite"], indirect=True)


@pytest.fixture
def serve(opened, monkeypatch):
    """With `slice=0`, a transaction gives way wherever it can."""

    def serve(main, slice=60):
        monkeypatch.setattr(backend, "SLICE", slice)
        monkeypatch.setattr(turn, "_REST", 0)
        with opened(KEY, lease=1) as store:
            return asyncio.run(asyncio.wait_for(main(store), 60))

    return serve


def connection_of(store):
    return store._backend._shared.connection


def decide(tx, name, runs=1):
    for number in range(runs):
        tx.add(Run(id=f"{name} {number}", started_at=0))
        tx.events.append(RequestPassed(route=name))


def charge(tx, account):
    window = tx.update(Window(id=account))
    before = window.used.get("calls", Decimal(0))
    tx.give_way()
    window.used["calls"] = before + 1


def test_a_long_transaction_lets_others_commit_and_shows_them_nothing_until_it_is_whole(serve, execute):
    async def main(store):
        long = asyncio.create_task(store.of("ann").run(partial(decide, name="ann", runs=500)))
        await asyncio.sleep(0)
        await store.of("bob").run(partial(decide, name="bob"))
        seen = {execute("SELECT count(*), (SELECT sum(events) FROM outbox) FROM runs")[0]}
        while not long.done():
            seen.add(
                await store.read(
                    lambda tx: tx.execute("SELECT count(*), (SELECT sum(events) FROM outbox) FROM runs")[0]
                )
            )
            await asyncio.sleep(0)
        await long
        return seen

    assert serve(main, slice=0) == {(1, 1), (501, 501)}


def test_a_tool_that_shares_the_file_never_gives_way(opened, monkeypatch, execute):
    async def main(first, second):
        await asyncio.gather(*(store.of("ann").run(partial(charge, account="ann")) for store in [first, second] * 3))
        return await first.read(lambda tx: tx.get(Window, "ann").used)

    monkeypatch.setattr(backend, "SLICE", 0)
    with opened() as first, opened() as second:
        assert asyncio.run(main(first, second)) == {"calls": 6}


@pytest.mark.parametrize("seed", range(3))
def test_transactions_that_give_way_lose_no_update_and_fork_no_chain(serve, execute, seed):
    rng, charged = random.Random(seed), []

    async def one(store):
        own, fails, has_limit = rng.choice(["ann", "bob", "cat"]), rng.random() < 0.2, rng.random() < 0.5
        view = rng.choice([store, store.of(own), store.of(own), store.of_shared("session", lambda tx: [own, "ann"])])

        def work(tx):
            charge(tx, own)
            if has_limit:
                tx.lock_limits()
                charge(tx, "limit")
            tx.events += [RequestPassed(route=own) for _ in range(rng.choice([1, 70]))]
            if fails:
                tx.save()
                tx.write("INSERT INTO nowhere VALUES (1)")

        for _ in range(rng.randrange(200)):
            await asyncio.sleep(0)
        try:
            await view.run(work)
            charged.extend([own, "limit"][: 1 + has_limit])
        except Unavailable:
            assert fails

    async def main(store):
        await asyncio.gather(*(one(store) for _ in range(60)))
        return await store.read(lambda tx: {one.id: one.used["calls"] for one in tx.select(Window, "true")})

    assert serve(main, slice=0) == {name: charged.count(name) for name in ("ann", "bob", "cat", "limit")}
    assert_chained(
        b"".join(lines for (lines,) in execute("SELECT lines FROM outbox ORDER BY sequence")).decode().splitlines()
    )


def test_a_cancelled_transaction_runs_to_its_end_and_is_announced(serve, execute):
    async def main(store):
        store.listeners.append((heard := []).extend)
        task = asyncio.create_task(store.of("ann").run(partial(decide, name="ann", runs=20)))
        while not task.done():
            await asyncio.sleep(0)
            task.cancel()
        await store.of("ann").run(partial(decide, name="next"))
        return task.cancelled(), len(heard)

    assert serve(main, slice=0) == (True, 21)
    assert execute("SELECT count(*) FROM runs") == [(21,)]


def test_transactions_that_are_ready_together_share_a_commit_and_none_returns_before_it(serve, execute):
    async def one(store, name):
        await store.of("ann").run(partial(decide, name=name))
        return len(execute("SELECT 1 FROM runs"))

    async def main(store):
        connection_of(store).set_trace_callback((statements := []).append)
        store.listeners.append((heard := []).extend)
        stored = await asyncio.gather(*(one(store, name) for name in "abcde"))
        return statements.count("COMMIT"), stored, "".join(event.route for event in heard)

    assert serve(main) == (1, [5] * 5, "abcde")


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(("sql", "error"), [("SELECT 1", KeyError), ("INSERT INTO nowhere VALUES (1)", Unavailable)])
def test_one_that_fails_takes_nothing_from_those_that_share_its_commit(serve, execute, place, sql, error):
    def fail(tx):
        decide(tx, "bad")
        tx.save()
        tx.execute(sql)
        raise KeyError

    async def main(store):
        works = [partial(decide, name="a"), partial(decide, name="b")]
        works.insert(place, fail)
        return await asyncio.gather(*map(store.run, works), return_exceptions=True)

    assert [type(outcome) for outcome in serve(main) if outcome] == [error]
    assert execute("SELECT id FROM runs") == [("a 0",), ("b 0",)]
    assert execute("SELECT sequence FROM outbox") == [(1,), (2,)]


def test_a_commit_that_fails_fails_all_that_saw_its_changes(serve, execute):
    def refuse_once(action, what, *_):
        return sqlite3.SQLITE_DENY if what == "COMMIT" and refusals and refusals.pop() else sqlite3.SQLITE_OK

    def copy_slowly(tx):
        tx.add(Run(id=f"copy of {tx.get(Run, 'a 0').id}", started_at=0))
        tx._connection._pause(None)

    async def main(store):
        store.listeners.append((heard := []).extend)
        connection_of(store).set_authorizer(refuse_once)
        writes = [store.of("ann").run(partial(decide, name=name)) for name in "ab"]
        readers = [store.read(lambda tx: tx.get(Run, "a 0")), store.of("ann").run(copy_slowly)]
        outcomes = await asyncio.gather(*writes, *readers, return_exceptions=True)
        await store.run(partial(decide, name="later"))
        return list(map(type, outcomes)), [event.route for event in heard]

    refusals = [True]
    assert serve(main) == ([Unavailable] * 4, ["later"])
    assert execute("SELECT id FROM runs") == [("later 0",)]
