"""The database as commands other than the daemon use it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from engines.errors import KinegateError
from gateway.core.events import iso_time
from gateway.storage.incidents import opens_incident
from gateway.storage.schema import DATABASE, SCHEMA_VERSION, connect, migrate, schema_version
from gateway.storage.store import HISTORY_TABLES, delete_wearer, wearers_in


@contextmanager
def opened_as_it_is(folder: Path) -> Iterator[sqlite3.Connection]:
    """An empty one if the daemon has never run."""
    path = folder / DATABASE
    try:
        with closing(connect(path if path.exists() else None)) as db:
            yield db
    except sqlite3.Error as error:
        fix = "Check the disk, and that you are root or in the folder's group."
        raise KinegateError(f"{path}: {error}. {fix}") from error


@contextmanager
def opened(folder: Path) -> Iterator[sqlite3.Connection]:
    """For reading. An old schema is migrated in a copy, since an old daemon may still use it."""
    with opened_as_it_is(folder) as db:
        if schema_version(db) == SCHEMA_VERSION:
            yield db
            return
        with closing(sqlite3.connect("")) as copy:
            db.backup(copy)
            migrate(copy)
            yield copy


def wearers_with_history(db: sqlite3.Connection) -> set[str]:
    return {name for table in HISTORY_TABLES for name in wearers_in(db, table)}


def recent_log(
    db: sqlite3.Connection, wearer: str, start: float, now: float
) -> list[dict[str, Any]]:
    """Events other than activities, and commands. A date from a wrong clock hides none."""
    rows = db.execute(
        "SELECT entry FROM log WHERE wearer = ? AND (json_extract(entry, '$.time') >= ?"
        " OR json_extract(entry, '$.clock_synced') = 0 AND age >= (SELECT age FROM clock) - ?)"
        " ORDER BY age",
        (wearer, iso_time(start), now - start),
    )
    entries: dict[object, dict[str, Any]] = {}
    # An event that another gateway told of may have been logged here too.
    for n, (text,) in enumerate(rows):
        entries.setdefault((entry := json.loads(text)).get("id", n), entry)
    return list(entries.values())


def logged_alerts(db: sqlite3.Connection, start_of_id: str) -> list[tuple[str, dict[str, Any]]]:
    """The events that opened an alert or logged a fall and have such an id, with their wearers."""
    # The search of the text spares parsing nearly every row.
    rows = db.execute(
        "SELECT wearer, entry FROM log WHERE instr(entry, ?)",
        (f'"id": {json.dumps(start_of_id)[:-1]}',),
    )
    entries = ((wearer, json.loads(text)) for wearer, text in rows)
    return [(wearer, entry) for wearer, entry in entries if opens_incident(entry)]


def erase(folder: Path, wearer: str) -> int:
    """Returns how many rows there were. No copy stays in the file's free space or its log."""
    with opened_as_it_is(folder) as db:
        with db:
            count = delete_wearer(db, wearer)
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("another program is reading it; erase again")
    return count
