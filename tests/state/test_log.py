"""SQLite's write-ahead log stays short, whoever reads."""

import asyncio
import os
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import pytest

from gateway.audit.keys import Keys
from gateway.model.errors import Unavailable
from gateway.state.sqlite import log
from gateway.state.store import Store
from tests.delivery.running_sinks import KEY

pytestmark = pytest.mark.parametrize("state", ["sqlite"], indirect=True)

USUAL = 512 * 1024
COMMIT = 32 * 1024


@pytest.fixture
def store(opened, monkeypatch):
    monkeypatch.setattr(log, "USUAL_BYTES", USUAL)
    monkeypatch.setattr(log, "URGENT_BYTES", 4 * USUAL)
    monkeypatch.setattr(log, "_LOOK_EVERY", 0.005)
    with opened(lease=1) as store:
        yield store


@pytest.fixture
def size(path):
    return lambda: path.with_name(f"{path.name}-wal").stat().st_size


@pytest.fixture
def load(store, size):
    """Commits without a pause until the log has been filled so many times, and returns its largest size."""

    def write(tx):
        tx.write("REPLACE INTO outbox VALUES ('load', 1, 0, 0, 0, ?)", [os.urandom(COMMIT)])

    async def load(times):
        largest = 0
        for _ in range(times * USUAL // COMMIT):
            await store.run(write)
            await asyncio.sleep(0.001)
            largest = max(largest, size())
        return largest

    return load


@contextmanager
def reading(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM outbox").fetchall()
        yield


async def shrunk(size):
    async with asyncio.timeout(30):
        while size() > USUAL:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def test_it_stays_short_under_constant_load(load):
    assert asyncio.run(load(24)) < 16 * USUAL


def test_it_stays_short_while_the_console_never_stops_reading(store, load):
    def query(tx):
        tx.execute("SELECT count(*) FROM outbox")
        time.sleep(0.03)

    async def browse():
        while True:
            await store.for_queries().read(query)

    async def main():
        browsers = [asyncio.create_task(browse()) for _ in range(30)]
        largest = await load(24)
        assert all(browser.cancel() for browser in browsers)
        return largest

    assert asyncio.run(main()) < 16 * USUAL


def test_it_stays_short_while_other_programs_reads_overlap(load, path):
    def read(delay):
        done.wait(delay)
        while not done.is_set():
            with reading(path):
                done.wait(0.04)

    done = threading.Event()
    readers = [threading.Thread(target=read, args=[delay]) for delay in (0, 0.02)]
    for reader in readers:
        reader.start()
    try:
        assert asyncio.run(load(24)) < 16 * USUAL
    finally:
        done.set()
        for reader in readers:
            reader.join()


def test_commits_go_on_during_a_backup_and_the_file_then_shrinks_with_no_more_of_them(load, path, size):
    async def main():
        await load(1)
        backup = asyncio.create_task(asyncio.to_thread(back_up))
        await asyncio.to_thread(begun.wait, 30)
        largest = await load(8)
        loaded.set()
        await backup
        assert largest > 7 * USUAL
        await shrunk(size)

    def back_up():
        def dawdle(action, table, *_):
            if (action, table) == (sqlite3.SQLITE_INSERT, "outbox"):
                begun.set()
                loaded.wait(30)
            return sqlite3.SQLITE_OK

        with closing(sqlite3.connect(path)) as source:
            source.set_authorizer(dawdle)
            source.execute("VACUUM INTO ?", [str(copy)])

    begun, loaded, copy = threading.Event(), threading.Event(), path.with_name("backup.db")
    asyncio.run(main())
    with closing(Store(copy, Keys([KEY]), "restored")) as restored:
        assert asyncio.run(restored.read(lambda tx: tx.execute("SELECT instance FROM outbox"))) == [("load",)]


def test_the_file_shrinks_after_one_large_commit(store, size):
    async def main():
        await store.run(lambda tx: tx.write("INSERT INTO outbox VALUES ('', 1, 0, 0, 0, ?)", [bytes(10 * USUAL)]))
        await shrunk(size)

    asyncio.run(main())


def test_a_read_that_never_ends_stops_commits_before_it_fills_the_disk(load, path, size, monkeypatch):
    async def main():
        with reading(path), pytest.raises(Unavailable):
            await load(8)
        assert size() < 4 * USUAL
        await shrunk(size)
        await load(1)

    monkeypatch.setattr(log, "MOST_BYTES", 3 * USUAL)
    asyncio.run(main())
