import json
import os
import pwd
import shutil
from datetime import timedelta

import pytest

from gateway.calibration.store import utc_now
from gateway.config import calendar
from gateway.mqtt.probe import probe_broker
from gateway.technician import check_gateway
from gateway.technician.check_sensors import check_sensor
from gateway.technician.config_editor import ConfigEditor
from gateway.technician.doctor import diagnose
from gateway.technician.support_bundle import write_support_bundle

HEALTHY = {"state": "streaming", "rate_hz": 52, "loss": 0, "signal_dbm": -60, "battery_percent": 70}


def troubles(diagnosis):
    bad = [f for f in diagnosis.findings if f.status != "ok" and f.check != "clock"]
    return {(f.check, f.code, f.position): f"{f.status}: {f.fix}" for f in bad}


@pytest.fixture
def ailing(context, access, store, stopped_broker, tmp_path, monkeypatch):
    """A gateway on which much is wrong."""
    (tmp_path / "secret").write_text("hunter2")
    (tmp_path / "secret").chmod(0o644)
    broker = {"host": "127.0.0.1", "port": stopped_broker.port}
    broker |= {"username": "nightnurse", "password_file": "secret"}
    ConfigEditor(context.config_file).save(
        {("broker", key): value for key, value in broker.items()}
    )
    context.probe_broker, context.simulated = probe_broker, False
    wrist, chest, _ = access.sensors.values()
    wrist.lost_s, chest.battery_percent = (0, 100), 9
    errors = store.current(chest.found.address).errors
    old = errors.model_copy(update={"measured": utc_now() - timedelta(200)})
    store.add(chest.found.address, made_by="sensor", errors=old)
    store.add(wrist.found.address, made_by="sensor", errors=errors)
    next(tmp_path.rglob("*-01/0001.json")).write_text("{")
    usage = shutil.disk_usage(tmp_path)._replace(free=3_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return diagnose(context)


def test_every_trouble_is_found_with_its_fix(ailing):
    found = troubles(ailing)
    expected = {
        ("permissions", "exposed", None): "warning: sudo chmod o=",
        ("daemon", "stopped", None): "failed: sudo systemctl start kinegate",
        ("broker", "unreachable", None): "failed: ",
        ("disk", "full", None): "failed: Free some space",
        ("sensor", "not_found", "wrist"): "kinegate setup --wearer room-0 --position wrist",
        ("sensor", "battery_low", "chest"): "warning: Charge",
        ("calibration", "damaged", "wrist"): "kinegate calibrate rollback --address",
        ("calibration", "old", "chest"): "calibrate sensor --wearer room-0 --position chest",
        ("calibration", "none", None): "kinegate calibrate sensor",
    }
    assert {key: fix for key, fix in expected.items() if fix in found.get(key, "")} == expected
    assert not ailing.passed
    assert ("tried as root" in (ailing.caveat or "")) == (os.geteuid() == 0)


def test_the_support_bundle_names_nothing(ailing, tmp_path):
    write_support_bundle(path := tmp_path / "bundle.json", ailing)
    text = path.read_text()
    private = ["room-0", "practice", "nightnurse", "hunter2", "127.0.0.1", "02:00", "02-00"]
    assert [word for word in [*private, tmp_path.name, "vertical"] if word in text] == []
    checks = json.loads(text)["checks"]
    assert [check["code"] for check in checks] == [finding.code for finding in ailing.findings]
    assert {"wearer": 1, "position": "chest", "battery_percent": 9}.items() <= next(
        check for check in checks if check["code"] == "battery_low"
    ).items()


def test_a_bad_configuration_is_a_finding(context):
    context.config_file.write_text("gateway =")
    assert list(troubles(diagnose(context))) == [("config", "invalid", None)]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "ok streaming"),
        ({"loss": 0.1}, "warning lossy"),
        ({"loss": 0.4}, "failed lossy"),
        ({"signal_dbm": -92}, "warning weak_signal"),
        ({"signal_dbm": None, "battery_percent": None, "loss": None}, "ok streaming"),
        ({"rate_hz": 0}, "failed silent"),
        ({"unusable": "faulty"}, "failed faulty"),
        ({"unusable": "not_worn"}, "warning not_worn"),
    ],
)
def test_a_sensors_health(context, change, verdict):
    finding = check_sensor(context.load(), "room-0", "wrist", HEALTHY | change)
    assert f"{finding.status} {finding.code}" == verdict


def test_files_are_judged_for_the_service_user_and_not_for_root(context, tmp_path):
    tmp_path.chmod(0o700)
    findings = check_gateway.check_permissions(
        context.config_file, context.load(), pwd.getpwnam("nobody")
    )
    details = {finding.code: finding.detail for finding in reversed(list(findings))}
    assert details["unreadable"] == f"nobody cannot read {context.config_file}"
    assert "unwritable" in details


def test_a_gpu_that_fails_in_the_daemon_is_reported(context):
    good = {"engine": "tensorrt", "reason": "proven"}
    failed = {"engine": "cpu", "reason": "CUDA does not start (801). Check the groups."}
    finding = check_gateway.check_engine(context.load(), {"engine": good | {"falls": failed}})
    assert (finding.status, finding.fix) == ("warning", "Check the groups.")
    assert (
        check_gateway.check_engine(context.load(), {"engine": good | {"falls": good}}).status
        == "ok"
    )


def test_a_jetpack_without_its_dla_library_is_told_which_package_to_add(context, gpu):
    gpu.fail("no-dla-library")
    finding = check_gateway.check_engine(context.load(), None)
    assert finding.status == "warning"
    assert finding.fix == "Run: sudo apt-get install nvidia-l4t-dla-compiler"


@pytest.mark.parametrize(
    ("system", "configured", "warns"),
    [(("UTC", "UTC"), None, True), (("UTC", "UTC"), "UTC", False), (("GMT", "BST"), None, False)],
)
def test_a_time_zone_that_was_never_set_is_named(context, monkeypatch, system, configured, warns):
    monkeypatch.setattr(calendar, "tzname", system)
    ConfigEditor(context.config_file).save({("care", "timezone"): configured})
    assert ("no_time_zone" in [each.code for each in diagnose(context).findings]) == warns
