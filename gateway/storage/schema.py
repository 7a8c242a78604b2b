"""The database's tables, as numbered migrations. A new database goes through them all.

`age` counts the seconds for which the board has been on, so no jump of the clock moves it.
A released migration is never changed.
"""

import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engines.errors import KinegateError
from gateway.storage.checksums import verified, with_checksum

DATABASE = "kinegate.db"
_LOCK_TIMEOUT_S = 2.0


def run_script(db: sqlite3.Connection, script: str) -> None:
    """Unlike `executescript`, this stays within the open transaction."""
    for statement in script.split(";"):
        db.execute(statement)


def _create_tables(db: sqlite3.Connection) -> None:
    run_script(
        db,
        """
        CREATE TABLE clock (boot TEXT, boot_age REAL, age REAL, floor REAL);
        INSERT INTO clock VALUES ('', 0, 0, NULL);
        CREATE TABLE outbox (id TEXT UNIQUE, wearer TEXT, event TEXT, crc INTEGER);
        CREATE TABLE memory (
            wearer TEXT, part TEXT, age REAL, state TEXT, crc INTEGER, PRIMARY KEY (wearer, part)
        );
        CREATE TABLE log (wearer TEXT, age REAL, entry TEXT);
        CREATE INDEX log_by_age ON log (wearer, age);
        CREATE TABLE stretches (
            wearer TEXT, age REAL, start REAL, day TEXT, activity TEXT,
            seconds REAL, steps REAL, sit_to_stands INTEGER, PRIMARY KEY (wearer, age)
        ) WITHOUT ROWID
        """,
    )


def _add_fall_episodes_and_clock_quality(db: sqlite3.Connection) -> None:
    run_script(
        db,
        """
        ALTER TABLE stretches RENAME TO activity_intervals;
        ALTER TABLE memory RENAME TO wearer_state;
        ALTER TABLE activity_intervals ADD metres REAL DEFAULT 0;
        ALTER TABLE activity_intervals ADD speed_seconds REAL DEFAULT 0;
        ALTER TABLE activity_intervals ADD times_up INTEGER DEFAULT 0;
        ALTER TABLE activity_intervals ADD clock_quality INTEGER DEFAULT 2;
        ALTER TABLE log ADD clock_quality INTEGER DEFAULT 2
        """,
    )
    rows = verified(db.execute("SELECT * FROM wearer_state"))
    db.execute("DELETE FROM wearer_state")
    for wearer, part, age, text in rows:
        if part == "case":
            row = wearer, "alerts", age, json.dumps(_alerts_of_schema_2(json.loads(text)))
        else:
            row = wearer, "pipeline", age, text
        db.execute("INSERT INTO wearer_state VALUES (?, ?, ?, ?, ?)", with_checksum(*row))


def _alerts_of_schema_2(old: dict[str, Any]) -> dict[str, Any]:
    """Schema 1 followed only the last fall, and timed only the test alert."""
    episodes = []
    if old["down"]:
        fall, time, still_down_sent = old["down"]
        stage = "still_down" if still_down_sent else "down"
        episodes.append([fall, time, stage, old["closed"].get(fall)])
    return {
        "open": [
            [alert, old["test_left_s"] - 600 if alert["kind"] == "test" else 0.0, 2]
            for alert in old["open"]
        ],
        "closed": {key: [reason] for key, reason in old["closed"].items()},
        "suppressions": old["spells"],
        "suppressions_version": 1 if old["spells"] else 0,
        "notified_at": -old["raised_ago_s"],
        "falls": episodes,
    }


# Migration n takes schema n − 1 to schema n.
_MIGRATIONS: tuple[Callable[[sqlite3.Connection], None], ...] = (
    _create_tables,
    _add_fall_episodes_and_clock_quality,
)
SCHEMA_VERSION = len(_MIGRATIONS)


def connect(path: Path | None) -> sqlite3.Connection:
    """Opens the database as it is. Without a path, it is an empty one in memory."""
    db = sqlite3.connect(path or ":memory:", _LOCK_TIMEOUT_S)
    try:
        set_up(db, path, SCHEMA_VERSION)
    except BaseException:
        db.close()
        raise
    return db


def set_up(db: sqlite3.Connection, path: Path | None, newest_version: int) -> None:
    """Refuses a newer schema. Deleted rows are to leave no trace, and to give their space back."""
    if (version := schema_version(db)) > newest_version:
        raise KinegateError(f"{path} is from a newer kinegate (schema {version}). Upgrade.")
    if not version:
        db.execute("PRAGMA auto_vacuum = FULL")
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 4000000; PRAGMA secure_delete = ON;"
    )


def schema_version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """In one transaction, so that a failure or a power cut leaves the old schema whole."""
    if schema_version(db) == SCHEMA_VERSION:
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for migration in _MIGRATIONS[schema_version(db) :]:
            migration(db)
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
