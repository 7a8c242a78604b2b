"""`kinegate restore`. It adds to what is there, so it loses nothing and can be run again."""

import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

from engines.errors import KinegateError
from engines.storage import open_atomically
from gateway.calibration.store import CalibrationStore, make_shared_folder
from gateway.care.repository import ALERTS
from gateway.config.schema import Config, load_config
from gateway.control.client import connect_to_daemon
from gateway.control.requests import ReloadRequest
from gateway.storage import history
from gateway.storage.merge import merge_history
from gateway.storage.schema import DATABASE, SCHEMA_VERSION, connect, migrate, schema_version
from gateway.storage.store import Store
from gateway.storage.ward.schema import DATABASE as WARD_DATABASE
from gateway.storage.ward.upkeep import check_copy, restore_store
from gateway.technician.backup import CALIBRATIONS, CONFIG_MEMBER, files_left_out, is_backup
from gateway.technician.config_editor import ConfigEditor

_CALIBRATION_MEMBER = re.compile(rf"{CALIBRATIONS}/[0-9A-F-]{{17}}/[0-9]+\.json")


def restore_backup(path: Path, config_file: Path) -> Iterator[str]:
    """Says what it has done. The whole backup is checked before anything is changed."""
    path.stat()
    if not is_backup(path):
        raise KinegateError(f"{path} is not a whole kinegate backup, or is from a newer kinegate.")
    target = ConfigEditor(config_file)
    target.require_writable()
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = Path(scratch)
        open_alerts = _unpack(path, unpacked)
        text = (unpacked / CONFIG_MEMBER).read_bytes()
        config = target.validate(ConfigEditor(unpacked / CONFIG_MEMBER).table())
        folder, old_folder = config.storage.folder, _state_folder(config_file, config)
        store = CalibrationStore(folder)
        store.require_writable()
        yield _restore_database(unpacked / DATABASE, folder, open_alerts)
        yield f"Calibrations restored: {store.restore(CalibrationStore(unpacked))}."
        yield from restore_store(unpacked, config.ward.folder)
    if config_file.exists() and (current := config_file.read_bytes()) != text:
        names = (config_file.with_name(f"{config_file.name}.before-restore-{n}") for n in count(1))
        target.write_new_file(kept := next(name for name in names if not name.exists()), current)
        yield f"The configuration that was here is kept as {kept}."
    target.replace(text)
    yield f"Restored {config_file}."
    for missing in (file for file in files_left_out(config) if not file.exists()):
        yield f"A backup does not hold {missing}. Put it back yourself."
    yield _reload_daemon(old_folder)


def _unpack(path: Path, folder: Path) -> int:
    """Returns how many alerts were open. Only members with known names are read."""
    try:
        with zipfile.ZipFile(path) as archive:
            calibrations = filter(_CALIBRATION_MEMBER.fullmatch, archive.namelist())
            members = [CONFIG_MEMBER, DATABASE, *calibrations]
            members += {WARD_DATABASE} & {*archive.namelist()}
            if sum(archive.getinfo(m).file_size for m in members) > shutil.disk_usage(folder).free:
                raise KinegateError(f"{folder.parent} has too little room. Set TMPDIR to another.")
            archive.extractall(folder, members)
        check_copy(folder)
        with closing(connect(folder / DATABASE)) as db:
            states = Store(db).load().states
            if (verdict := db.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except (zipfile.BadZipFile, zlib.error, KeyError, sqlite3.Error) as error:
        raise KinegateError(f"{path} is damaged ({error}). Nothing was changed.") from error
    return sum(len(stored.state["open"]) for stored in states if stored.part == ALERTS)


def _state_folder(config_file: Path, restored: Config) -> Path:
    """Where a running daemon has its socket."""
    try:
        return load_config(config_file).storage.folder
    except KinegateError:
        return restored.storage.folder


def _restore_database(backup: Path, folder: Path, open_alerts: int) -> str:
    owner = make_shared_folder(folder)
    with connect_to_daemon(folder) as daemon:
        if not (daemon or (folder / DATABASE).exists()):
            for ending in ("-wal", "-shm"):  # A dead database's log would damage this one.
                (folder / f"{DATABASE}{ending}").unlink(missing_ok=True)
            with (
                backup.open("rb") as source,
                open_atomically(folder / DATABASE, 0o660, owner) as to,
            ):
                shutil.copyfileobj(source, to)
            return f"Restored the database. Alerts that were open, and are again: {open_alerts}."
        with history.opened_as_it_is(folder) as db, closing(connect(backup)) as old:
            if daemon and schema_version(db) != SCHEMA_VERSION:
                raise KinegateError("an older kinegate is running. Restart it, and restore again.")
            migrate(db)
            added = merge_history(db, old)
    return f"Rows of history added: {added}. The alerts that are open here stay as they are."


def _reload_daemon(folder: Path) -> str:
    with connect_to_daemon(folder) as daemon:
        if not daemon:
            return "No daemon runs. Start it: sudo systemctl start kinegate"
        daemon.ask(ReloadRequest())
    return "The running daemon has taken it up."
