"""A gateway with proxies and no adapter, as a technician sets it up and a carer sees it."""

import fcntl
import json
import os
import socket
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from zeroconf import ServiceInfo, Zeroconf

from benchmarks.building import simulate
from gateway.calibration.store import CalibrationStore
from gateway.config.schema import load_config
from gateway.simulation.device import Signal
from gateway.simulation.hand import Hand, InjectedErrors, face_up
from gateway.simulation.movesense import SimulatedMovesense
from gateway.technician.proxy_setup import SERVICE_TYPE
from tests.support.commands import config_text, refusal, run
from tests.support.fake_bluez import Peripheral
from tests.support.fake_proxy import KEY
from tests.support.motion import one_after_another, thinned, worn
from tests.support.rigs import listed
from tests.support.servers import free_port, wait_until
from tests.support.terminal import Terminal


def test_a_fall_through_proxies_says_who_and_where(
    day, broker, subscribe, proxies, daemon, tmp_path
):
    lying = [thinned(day, 1, 46, 56)] * 6
    peripherals = worn(one_after_another(thinned(day, 1, 33, 46), *lying, gap_s=0.005))
    site, heard = proxies(peripherals), subscribe()
    hall, garden = site.add("hall", -55), site.add("garden", -85)
    tables = hall.table(tmp_path, "the hall") + garden.table(tmp_path, "the garden door")
    config = config_text(broker.port, {"a": peripherals}, tables)
    running = daemon(config + '\nname = "Mrs <b>Müller"\nroom = "Room 12"')
    wait_until(lambda: len(hall.links) == 3)
    hall.dbm, garden.dbm = -80, -50  # The links hold, so only a fresh look can tell.

    fall = wait_until(
        lambda: [e for e in heard.objects("wearer/a/event") if e["event_type"] == "fall"], 60
    )[0]
    assert fall["name"] == "Mrs <b>Müller"
    wait_until(lambda: listed(heard) and listed(heard)[0]["place"] == "the garden door")
    assert listed(heard)[0]["place_sure"]
    assert peripherals[1].connections == 1  # The chest streamed throughout.

    hall.power_off()
    wait_until(lambda: json.loads(heard.latest("gateway/hall/radios"))[0]["trouble"])
    findings = json.loads(running.run("doctor", "--json").stdout)
    assert "hall (the hall)" in str([f for f in findings["checks"] if f["status"] == "failed"])
    for each in peripherals:
        each.in_range = False
    wait_until(lambda: heard.objects("wearer/a/status")[-1]["cause"] == "out_of_range", 40)
    status = heard.objects("wearer/a/status")[-1]
    assert (status["place"], status["place_sure"], status["room"]) == (
        "the garden door",
        False,
        "Room 12",
    )
    assert running.run("report", "--out", tmp_path).returncode == 0
    assert "Mrs &lt;b&gt;Müller, Room 12" in (tmp_path / "kinegate-a.html").read_text()
    assert KEY not in running.log


@contextmanager
def one_run_at_a_time():
    with Path(tempfile.gettempdir(), f"kinegate-tests-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def test_setup_finds_a_proxy_and_then_a_sensor_through_it(day, proxies, tmp_path, keep):
    (chest,) = worn(day, ["chest"], repeat=True)
    hall, config = proxies([chest]).add("hall"), tmp_path / "kinegate.toml"
    (key_file := tmp_path / "key").write_text(f'"{KEY}"\r\n', encoding="utf-8-sig")
    loopback = [socket.inet_aton("127.0.0.1")]
    # Loopback is shared, so another run of this test would find this one's proxy and take it.
    with one_run_at_a_time(), Zeroconf(["127.0.0.1"]) as mdns:
        for name, port in (("hall", hall.port), ("lamp", free_port())):
            service = ServiceInfo(SERVICE_TYPE, f"{name}.{SERVICE_TYPE}", port, addresses=loopback)
            mdns.register_service(service, cooperating_responders=True)
        search = ("--find-proxies", "--network", "127.0.0.1", "--proxy-key-file", key_file)
        found = run("setup", *search, "--yes", "--config", config)
    assert found.returncode == 0, found.stderr
    assert "hall: 127.0.0.1, Hall" in found.stdout
    assert "Left out 127.0.0.1: cannot reach" in found.stdout
    assert KEY not in config.read_text()
    assert (tmp_path / "kinegate.hall.key").stat().st_mode & 0o007 == 0

    answers = ("--wearer", "a", "--sensor", f"chest={chest.address}", "--no-broker-test", "--yes")
    added = run("setup", *answers, "--config", config)
    assert added.returncode == 0, added.stderr
    shown = run("monitor", "--seconds", 5, "--json", "--config", config).stdout.splitlines()
    assert json.loads(shown[-1])["sensors"]["chest"]["radio"] == "hall"


@pytest.mark.slow
@pytest.mark.parametrize("with_daemon", [True, False])
def test_a_sensor_is_calibrated_through_a_proxy(
    with_daemon, broker, subscribe, proxies, daemon, tmp_path, keep
):
    hand = Hand(InjectedErrors.drawn(np.random.default_rng(0)))
    sensor = Peripheral(
        "0C:8C:DC:00:00:01", SimulatedMovesense(Signal(hand.at)), "chest", "Movesense"
    )
    site, config = proxies([sensor]), tmp_path / "kinegate.toml"
    text = config_text(broker.port, {"a": [sensor]}, site.add("hall").table(tmp_path, "the hall"))
    config.write_text(text)
    if with_daemon:
        heard, _ = subscribe(), daemon(text)
        wait_until(lambda: "streaming" in (heard.latest("wearer/a/sensors") or ""), 60)
    terminal = keep(Terminal("calibrate", "sensor", "--wearer", "a", "--config", config))
    terminal.sees("[x] face 1")
    hand.busy_until = time.monotonic() - site.origin
    for face in (6, 2, 3, 4, 5):
        hand.lay(face_up(face), 8, seconds=0.5)
        hand.rest(3)
        if face in (6, 2, 3):
            hand.turn(360)
            hand.rest(3)
    terminal.sees("Enter saves", timeout=120).answers("Enter saves", "\r")
    assert terminal.exit_status() == 0
    errors = CalibrationStore(load_config(config).storage.folder).current(sensor.address).errors
    bias = [*errors.accelerometer.bias, *errors.gyroscope.bias]
    assert bias == pytest.approx(hand.flaws.bias, abs=0.03)
    scales = np.diag(hand.flaws.matrix)[3:]
    assert np.diag(errors.gyroscope.matrix) == pytest.approx(scales, abs=0.005)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('host = "127.0.0.1"', "give key_file or key_credential"),
        ('host = "127.0.0.1", key_file = "kinegate.toml"', "this is no ESPHome key"),
        ('host = "127.0.0.1", key_credential = "x"', "LoadCredential"),
        ('host = "127.0.0.1", key_file = "x", place = ""', "1 to 64 printable"),
    ],
)
def test_a_bad_proxy_table_is_named(day, tmp_path, table, cause):
    text = config_text(free_port(), {"a": worn(day)}, f"proxies.hall = {{ {table} }}")
    (tmp_path / "kinegate.toml").write_text(text)
    assert cause in refusal(run("run", "--config", tmp_path / "kinegate.toml"))


def test_a_place_may_be_spelt_with_joiners(day, tmp_path):
    place = "ناهار\u200cخوری"
    text = config_text(free_port(), {"a": worn(day)}, f'place = "{place}"')
    (tmp_path / "kinegate.toml").write_text(text, encoding="utf-8")
    assert load_config(tmp_path / "kinegate.toml").place == place


def test_a_walk_to_another_floor_is_monitored_and_each_fall_is_delivered_once(tmp_path, caplog):
    caplog.set_level("CRITICAL", "gateway")
    figures = simulate(tmp_path, 0.25, ("wrist", "chest", "ankle"), 0, meals_h=[0.1])
    assert figures["monitored"] > 0.97
    assert figures["falls_by_copies_delivered"].keys() <= {1, "unseen"}
    assert figures["falls_by_copies_delivered"][1] >= 5
