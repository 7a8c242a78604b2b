"""Tells a damaged database from a failing disk, and sets it aside. Nothing is ever deleted."""

import logging
import sqlite3
from contextlib import suppress
from pathlib import Path

from engines.errors import KinegateError
from gateway.core.events import iso_time

log = logging.getLogger(__name__)


def shows_damage(error: Exception, *, loading: bool) -> bool:
    """A disk that is full, locked or failing, and a newer schema, leave the file as it is."""
    if type(error) is sqlite3.DatabaseError or str(error).startswith(("no such ", "Could not dec")):
        return True
    return loading and not isinstance(error, sqlite3.OperationalError | OSError | KinegateError)


def set_aside(path: Path, unix_time: float) -> None:
    """Before it is closed, so that SQLite writes nothing more to it."""
    aside = path.with_name(f"damaged-{iso_time(unix_time).replace(':', '')}.db")
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{aside}{ending}")
    log.error("the damaged database is kept as %s, and a new one is begun", aside)


def damaged_databases(folder: Path) -> list[Path]:
    return sorted(folder.glob("damaged-*.db"))


def erasing_advice(folder: Path) -> list[str]:
    advice = "was set aside as damaged, and may hold more. Delete it yourself."
    return [f"{path} {advice}" for path in damaged_databases(folder)]
