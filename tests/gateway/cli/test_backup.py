import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from gateway.calibration.store import CalibrationStore
from tests.support.commands import config_text, refusal, run
from tests.support.motion import worn
from tests.support.rigs import listed
from tests.support.servers import wait_until

RELEASED = Path(__file__).parents[2] / "fixtures/0.1.0"
CHEST = "0C:8C:DC:00:00:01"


def column(folder, query):
    with closing(sqlite3.connect(folder / "kinegate.state/kinegate.db")) as db:
        return [value for (value,) in db.execute(query)]


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def old_backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    shutil.copytree(RELEASED / "state", folder / "kinegate.state")
    config = shutil.copy(RELEASED / "kinegate.toml", folder)
    succeeds(run("backup", folder / "old.zip", "--config", config))
    return folder / "old.zip"


def test_a_running_gateway_is_saved_and_comes_back_on_a_new_board(
    day, broker, subscribe, daemon, tmp_path
):
    heard, running = subscribe(), daemon(config_text(broker.port, {"a": worn(day)}))
    for _ in range(8):
        wait_until(lambda: listed(heard) is not None)
        heard.publish("kinegate/wearer/a/command", {"action": "test"})
    wait_until(lambda: len(heard.objects("wearer/a/event")) == 15)
    CalibrationStore(tmp_path / "kinegate.state").add(CHEST, delay_s=0.02)
    archive = tmp_path / "a.zip"
    assert "log entries: 23" in succeeds(running.run("backup", archive))
    assert archive.stat().st_mode & 0o777 == 0o600
    log = column(tmp_path, "SELECT entry FROM log")
    running.stop()

    new = tmp_path / "new board"
    said = succeeds(run("restore", archive, "--config", new / "kinegate.toml"))
    assert "and are again: 1" in said
    assert (new / "kinegate.toml").read_text() == running.config.read_text()
    assert CalibrationStore(new / "kinegate.state").current(CHEST).delay_s == 0.02
    assert column(new, "SELECT entry FROM log") == log[:23]
    assert "Rows of history added: 0" in succeeds(
        run("restore", archive, "--config", new / "kinegate.toml")
    )


def test_a_restore_beside_the_daemon_loses_nothing_and_reopens_nothing(
    day, broker, subscribe, daemon, tmp_path, old_backup
):
    archive = tmp_path / "old.zip"
    with zipfile.ZipFile(old_backup) as old, zipfile.ZipFile(archive, "w") as new:
        new.comment = old.comment
        for name in old.namelist():  # The same backup, for this test's broker.
            text = config_text(broker.port, {"a": worn(day), "room-12": worn(day, wearer=1)})
            new.writestr(name, text if name.endswith(".toml") else old.read(name))
    store = CalibrationStore(tmp_path / "kinegate.state")
    for delay_s in (0.1, 0.2, 0.15):
        store.add(CHEST, delay_s=delay_s)
    heard, running = subscribe(), daemon(before := config_text(broker.port, {"a": worn(day)}))
    wait_until(lambda: listed(heard) == [])
    succeeds(running.run("test", "a"))

    said = succeeds(running.run("restore", archive))

    assert "Rows of history added: 6" in said
    assert "The running daemon has taken it up" in said
    wait_until(lambda: listed(heard, "room-12") == [])
    assert [a["kind"] for a in json.loads(succeeds(running.run("alerts", "--json")))] == ["test"]
    assert (tmp_path / "kinegate.toml.before-restore-1").read_text() == before
    assert store.current(CHEST).delay_s == 0.01
    assert store.roll_back(CHEST)[1].delay_s == 0.15
    succeeds(running.run("report", "room-12", "--days", 3660, "--out", tmp_path))
    assert "night shift" in (tmp_path / "kinegate-room-12.html").read_text()


@pytest.mark.parametrize("fault", ["cut short", "one byte", "another archive", "missing"])
def test_a_bad_backup_is_refused_and_changes_nothing(old_backup, tmp_path, fault):
    whole, path = old_backup.read_bytes(), tmp_path / "bad.zip"
    if fault == "cut short":
        path.write_bytes(whole[:-100])
    elif fault == "one byte":
        path.write_bytes(whole[:900] + bytes([whole[900] ^ 1]) + whole[901:])
    elif fault == "another archive":
        zipfile.ZipFile(path, "w").close()
    assert "bad.zip" in refusal(run("restore", path, "--config", tmp_path / "new/kinegate.toml"))
    assert not (tmp_path / "new").exists()


def test_a_backup_overwrites_only_a_backup(old_backup):
    config = old_backup.with_name("kinegate.toml")
    assert "is no kinegate backup" in refusal(run("backup", config, "--config", config))
    succeeds(run("backup", old_backup, "--config", config))


def test_the_ward_pages_secrets_are_named_as_left_out(day, tmp_path):
    ward = (
        '[ward]\ncert_file = "c"\nkey_file = "k"\nbroker = { username = "u", password_file = "p" }'
    )
    (config := tmp_path / "kinegate.toml").write_text(config_text(1, {"a": worn(day)}, ward))
    said = succeeds(run("backup", tmp_path / "a.zip", "--config", config)).splitlines()
    assert said[1:] == [f"Not in it, so keep your own copy: {tmp_path / name}" for name in "ckp"]
