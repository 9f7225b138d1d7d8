"""Opens the store's file, and brings its tables up to date."""

import fcntl
import os
import sqlite3
from pathlib import Path

from gateway.model.errors import ConfigError
from gateway.state.schema import MIGRATIONS, steps_after

LOCK_WAIT = 2.0
"""Seconds for which another process may keep the file locked."""

_APPLICATION_ID = int.from_bytes(b"PTCG")


def create(path: Path) -> sqlite3.Connection:
    """Returns the first connection to a store that may not exist yet."""
    os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    connection = connect(path)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        _migrate(connection, path)
    connection.execute("PRAGMA journal_mode = WAL")
    return connection


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_WAIT, isolation_level=None, check_same_thread=False)
    # A commit outlives a killed process. A power cut can lose the last commits, but cannot damage the file.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    return connection


def monopolise(path: Path) -> int:
    """Returns a descriptor that keeps other gateways out until it is closed.

    A second gateway would close this one's holds as it started, and would never hear of a decision.
    """
    try:
        # Not the store's own file: closing any descriptor of that drops SQLite's locks on it.
        descriptor = os.open(f"{path.resolve()}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
    except BlockingIOError:
        raise ConfigError(
            f"{path}: another gateway is using this store; give each its own state, or share PostgreSQL"
        ) from None
    except OSError as error:
        raise ConfigError(f"{path}: cannot lock the store ({error.strerror}); change state") from None
    return descriptor


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    if application != _APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise ConfigError(f"{path}: this database belongs to another program; change state")
    for statement in steps_after(version, str(path)):
        connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
