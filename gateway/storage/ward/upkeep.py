"""Bounds, copies, merges and erases the page's database."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from engines.errors import KinegateError
from engines.storage import open_atomically
from gateway.config.schema import StorageConfig
from gateway.storage.damage import erasing_advice
from gateway.storage.ward.logins import delete_login, read_logins
from gateway.storage.ward.records import summarise
from gateway.storage.ward.schema import AGE_NOW, APPLICATION_ID, DATABASE, connect, opened

_DAY_S = 86_400.0
# The page draws only the last days' timelines. Each gateway's report has the older ones.
_ACTIVITY_KEPT_S = 4 * _DAY_S
_WEARERS_TABLES = ("events", "incidents", "activity", "days", "nights", "residents")
_AGED_TABLES = (*_WEARERS_TABLES, "outages")


def prune(db: sqlite3.Connection, limits: StorageConfig) -> None:
    """Past the size limit the oldest goes sooner, down to one day."""
    kept_s = limits.keep_days * _DAY_S
    _delete_older(db, kept_s)
    while _size_bytes(db) > 1e6 * limits.most_megabytes and kept_s > _DAY_S:
        kept_s = max(_DAY_S, 0.9 * kept_s)
        _delete_older(db, kept_s)


def copy_store(folder: Path, to_folder: Path) -> Path | None:
    """Whole, also while the page runs, but without its sessions. None if there is no store."""
    if not (folder / DATABASE).exists():
        return None
    with opened(folder) as db, closing(sqlite3.connect(copy := to_folder / DATABASE)) as target:
        db.backup(target)
        target.executescript("PRAGMA secure_delete = ON; DELETE FROM sessions;")
    return copy


def back_up_store(folder: Path, path: Path) -> None:
    """Only an earlier backup is ever overwritten."""
    if path.exists() and (not _is_store(path) or path.resolve() == (folder / DATABASE).resolve()):
        raise KinegateError(f"{path} exists and is no backup of the page. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as scratch:
        if not (copy := copy_store(folder, Path(scratch))):
            raise KinegateError(f"the ward page has no record in {folder}.")
        with copy.open("rb") as source, open_atomically(path) as target:
            shutil.copyfileobj(source, target)


def restore_backup(path: Path, folder: Path) -> Iterator[str]:
    if not _is_store(path):
        raise KinegateError(f"{path} was not made by `kinegate ward backup`.")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(path, Path(scratch, DATABASE))
        yield from restore_store(Path(scratch), folder)


def check_copy(folder: Path) -> None:
    """Raises KinegateError if the folder holds a store that is damaged or too new."""
    if not (folder / DATABASE).exists():
        return
    try:
        with closing(connect(folder)) as db:
            if (verdict := db.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except sqlite3.Error as error:
        raise KinegateError(f"the backup is damaged ({error}). Nothing was changed.") from error


def restore_store(from_folder: Path, folder: Path) -> Iterator[str]:
    """Adds what is missing, and says what. It does nothing if `from_folder` holds no store."""
    if not (from_folder / DATABASE).exists():
        return
    check_copy(from_folder)
    with opened(folder) as db:
        db.execute("ATTACH ? AS old", (str(from_folder / DATABASE),))
        with db:
            db.execute(f"UPDATE old.page SET age = age - {AGE_NOW}")
            added = {table: _merge(db, table) for table in _AGED_TABLES}
            # An incident may now have events from both.
            for wearer, key in db.execute(
                "SELECT wearer, id FROM main.incidents JOIN old.incidents USING (wearer, id)"
                " WHERE main.incidents.summary != old.incidents.summary"
            ).fetchall():
                summarise(db, wearer, key)
            # A login that was removed since the backup must not come back.
            logins = db.execute(
                "INSERT INTO main.logins SELECT * FROM old.logins"
                " WHERE NOT EXISTS (SELECT * FROM main.logins)"
            ).rowcount
    yield f"The ward page gained {added['incidents']} incidents and {logins} logins."


def erase_resident(folder: Path, wearer: str) -> Iterator[str]:
    """With their relatives' logins. No copy stays in the file's free space or its log."""
    if not (folder / DATABASE).exists():
        return
    with opened(folder) as db:
        with db:
            count = len(_delete_relatives(db, wearer)) + sum(
                db.execute(f"DELETE FROM {table} WHERE wearer = ?", (wearer,)).rowcount
                for table in _WEARERS_TABLES
            )
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("another program is reading it; erase again")
    yield f"Erased {count} rows of {wearer} from the ward page."
    yield from erasing_advice(folder)


def remove_relatives(folder: Path, wearer: str) -> list[str]:
    """Returns the logins that could see this wearer."""
    if not (folder / DATABASE).exists():
        return []
    with opened(folder) as db, db:
        return _delete_relatives(db, wearer)


def _delete_relatives(db: sqlite3.Connection, wearer: str) -> list[str]:
    logins = [each.login for each in read_logins(db).values() if each.wearer == wearer]
    for login in logins:
        delete_login(db, login)
    return logins


def _is_store(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3") and header[68:] == APPLICATION_ID


def _delete_older(db: sqlite3.Connection, kept_s: float) -> None:
    with db:
        for table in _AGED_TABLES:
            only = " AND has_left" if table == "residents" else ""
            limit = min(kept_s, _ACTIVITY_KEPT_S) if table == "activity" else kept_s
            db.execute(f"DELETE FROM {table} WHERE age < {AGE_NOW} - ?{only}", (limit,))


def _size_bytes(db: sqlite3.Connection) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(query).fetchone()[0])


def _merge(db: sqlite3.Connection, table: str) -> int:
    """Each row stays as old as it was. `old.page` holds how far that store's age is ahead."""
    db.execute(f"UPDATE old.{table} SET age = age - (SELECT age FROM old.page)")
    return db.execute(f"INSERT OR IGNORE INTO main.{table} SELECT * FROM old.{table}").rowcount
