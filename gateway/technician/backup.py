"""`kinegate backup`: the configuration, the calibrations and the database, as one ZIP file."""

import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from engines.errors import KinegateError
from engines.storage import open_atomically
from gateway.calibration.store import CalibrationStore
from gateway.config.schema import Config
from gateway.storage import history
from gateway.storage.schema import DATABASE
from gateway.storage.ward.upkeep import copy_store

CONFIG_MEMBER = "kinegate.toml"
CALIBRATIONS = "calibrations"
# The ZIP file's comment. It tells a backup from any other archive, and numbers its format.
MARK = b"kinegate backup 1"


def back_up(config_file: Path, config: Config, path: Path) -> Iterator[str]:
    """Says what it has done. Only an earlier backup is ever overwritten."""
    if path.exists() and not is_backup(path):
        raise KinegateError(f"{path} exists and is no kinegate backup. Choose another name.")
    folder = config.storage.folder
    calibrations = CalibrationStore(folder).files()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the result, since a board's /tmp may be too small.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as scratch:
        copy = Path(scratch, DATABASE)
        # SQLite's own copy includes the write-ahead log, and is whole while the daemon writes.
        with history.opened(folder) as db, closing(sqlite3.connect(copy)) as target:
            db.backup(target)
            (entries,) = target.execute("SELECT count(*) FROM log").fetchone()
        with (
            open_atomically(path) as output,
            zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
        ):
            archive.comment = MARK
            archive.write(config_file, CONFIG_MEMBER)
            archive.write(copy, DATABASE)
            if ward_copy := copy_store(config.ward.folder, Path(scratch)):
                archive.write(ward_copy, ward_copy.name)
            for file in calibrations:
                archive.write(file, file.relative_to(folder))
    yield f"Saved {path}. Calibration files: {len(calibrations)}; log entries: {entries}."
    for other in files_left_out(config):
        yield f"Not in it, so keep your own copy: {other}"


def is_backup(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == MARK


def files_left_out(config: Config) -> list[Path]:
    """What the configuration names besides: secrets, certificates and the user's own models."""
    model, ward = config.model, config.ward
    files = [*config.secret_files, ward.cert_file, ward.key_file]
    for broker in filter(None, (config.broker, ward.broker)):
        files += [broker.password_file, broker.key_file, broker.cert_file, broker.ca_file]
    files += [getattr(model, key) for key in ("path", "falls") if key in model.model_fields_set]
    return [*dict.fromkeys(filter(None, files))]
