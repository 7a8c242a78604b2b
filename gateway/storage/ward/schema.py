"""The tables, as numbered migrations. A released migration is never changed.

`age` counts the seconds for which the page has run, so no jump of the clock prunes a row.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from engines.errors import KinegateError
from gateway.calibration.store import make_shared_folder
from gateway.storage.damage import shows_damage
from gateway.storage.schema import run_script, schema_version, set_up
from gateway.storage.ward.login_copy import load_login_copy, update_login_copy

DATABASE = "ward.db"
# SQLite keeps this in the file's header.
APPLICATION_ID = b"kgwd"
AGE_NOW = "(SELECT age FROM page)"
_LOCK_TIMEOUT_S = 5.0

# Migration n takes schema n − 1 to schema n.
_MIGRATIONS = (
    """
    CREATE TABLE page (client_id TEXT, age REAL, listened_until REAL);
    INSERT INTO page VALUES ('kinegate-ward-' || lower(hex(randomblob(4))), 0, NULL);
    CREATE TABLE logins (
        login TEXT PRIMARY KEY, name TEXT, role TEXT, wearer TEXT, password_hash TEXT
    );
    CREATE TABLE sessions (token_hash TEXT PRIMARY KEY, login TEXT, proof TEXT, ends REAL);
    CREATE TABLE residents (
        wearer TEXT PRIMARY KEY, name TEXT, room TEXT, gateway TEXT, has_left INTEGER, age REAL
    );
    CREATE TABLE events (
        wearer TEXT, id TEXT, time REAL, type TEXT, subject TEXT, entry TEXT, age REAL,
        PRIMARY KEY (wearer, id)
    );
    CREATE INDEX events_by_subject ON events (wearer, subject);
    CREATE INDEX events_by_type ON events (type, time);
    CREATE TABLE incidents (
        wearer TEXT, id TEXT, time REAL, kind TEXT, outcome TEXT, is_fall INTEGER,
        claim_s INTEGER, close_s INTEGER, summary TEXT, age REAL, PRIMARY KEY (wearer, id)
    );
    CREATE INDEX incidents_by_time
        ON incidents (time, wearer, kind, outcome, is_fall, claim_s, close_s);
    CREATE TABLE activity (
        wearer TEXT, start REAL, seconds REAL, activity TEXT, age REAL, PRIMARY KEY (wearer, start)
    ) WITHOUT ROWID;
    CREATE TABLE days (wearer TEXT, day TEXT, totals TEXT, age REAL, PRIMARY KEY (wearer, day));
    CREATE TABLE nights (wearer TEXT, day TEXT, totals TEXT, age REAL, PRIMARY KEY (wearer, day));
    CREATE TABLE outages (what TEXT, start REAL, until REAL, age REAL, PRIMARY KEY (what, start))
    """,
)
SCHEMA_VERSION = len(_MIGRATIONS)


def connect(folder: Path) -> sqlite3.Connection:
    """Makes or migrates the database. The connection may be handed to another thread."""
    path, owner = folder / DATABASE, make_shared_folder(folder)
    if not path.exists():
        path.touch(0o600)
        if owner:  # What root makes, the service must be able to write.
            os.chown(path, *owner)
    db = sqlite3.connect(path, _LOCK_TIMEOUT_S, check_same_thread=False)
    try:
        set_up(db, path, SCHEMA_VERSION)
        if schema_version(db) < SCHEMA_VERSION:
            _migrate(db, folder)
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def opened(folder: Path) -> Iterator[sqlite3.Connection]:
    """For a command. What it does to the logins reaches their copy too."""
    with errors_in_words(folder), closing(connect(folder)) as db:
        yield db
        if db.total_changes:
            update_login_copy(db, folder)


@contextmanager
def errors_in_words(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        fix = (
            "Stop the ward page, rename the file to damaged-1.db, and start the page again."
            if shows_damage(error, loading=False)
            else "Check the disk, and that you are root."
        )
        raise KinegateError(f"{folder / DATABASE}: {error}. {fix}") from error


def _migrate(db: sqlite3.Connection, folder: Path) -> None:
    """In one transaction, so that a failure or a power cut leaves the old schema whole."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for script in _MIGRATIONS[(version := schema_version(db)) :]:
            run_script(db, script)
        if not version:
            load_login_copy(db, folder)
        db.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID, 'big')}")
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
