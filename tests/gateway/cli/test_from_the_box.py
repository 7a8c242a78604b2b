"""A technician's whole visit: a real terminal, broker and daemon, and the fake BlueZ."""

import json
import subprocess
import time
from itertools import product

import numpy as np
import pytest

from gateway.calibration.store import CalibrationStore
from gateway.config.schema import load_config
from gateway.motion.samples import POSITIONS
from gateway.simulation.device import Signal
from gateway.simulation.hand import Hand, InjectedErrors, face_up
from gateway.simulation.movesense import SimulatedMovesense
from gateway.technician.simulated_technician import SimulatedTechnician
from tests.support.commands import run
from tests.support.fake_bluez import Peripheral
from tests.support.motion import worn
from tests.support.servers import wait_until
from tests.support.terminal import Terminal
from tests.support.webhook import Webhook

USER, PASSWORD = "gate", 'se"cr#et [x]'


@pytest.fixture
def guarded_broker(stopped_broker, tmp_path):
    logins = tmp_path / "logins"
    subprocess.run(["mosquitto_passwd", "-c", "-b", logins, USER, PASSWORD], check=True)
    return stopped_broker.start(f"password_file {logins}")


class Visit:
    def __init__(self, bluez, neighbour, config, keep):
        flaws = (InjectedErrors.drawn(np.random.default_rng(n)) for n in range(3))
        self.hands = {position: Hand(next(flaws)) for position in POSITIONS}
        self.sensors = {
            position: Peripheral(
                f"0C:8C:DC:00:00:0{n}", SimulatedMovesense(Signal(hand.at)), position, "Movesense"
            )
            for n, (position, hand) in enumerate(self.hands.items())
        }
        self.bluez, self.config, self._keep = (
            bluez([*self.sensors.values(), neighbour]),
            config,
            keep,
        )
        self._technician = SimulatedTechnician(self.hands)

    def runs(self, *arguments):
        return self._keep(Terminal(*arguments, "--config", self.config))

    def hand(self, position):
        """Ready to act now, also if its sensor has not been streaming."""
        hand, now = self.hands[position], time.monotonic() - wait_until(lambda: self.bluez.origin)
        hand.busy_until = max(hand.busy_until, now)
        return hand

    def does(self, action, subject=""):
        self._technician.follow_prompt(action, subject)


def set_up(visit, port, hook):
    terminal = visit.runs("setup")
    terminal.answers("MQTT broker", f"127.0.0.1:{port}\n")
    terminal.answers("user name", "\n")
    terminal.sees("refuses").answers("Keep this broker although it fails?", "n\n")
    terminal.answers(f"[127.0.0.1:{port}]:", "\n")
    terminal.answers(f"{port}]: Its user name", f"{USER}\n")
    terminal.answers("Its password", f"{PASSWORD}\n")
    terminal.answers("TLS", "\n")
    terminal.answers("A name for this gateway", "hall\n")
    terminal.answers("This board is on UTC", "Berlin\n")
    terminal.answers("name a time zone", "Europe/Berlin\n")
    terminal.answers("A name for the wearer", "room 12\n")
    terminal.answers("letters, digits", "room-12\n")
    terminal.answers("Its URL", "my phone\n")
    terminal.answers("no URL that Apprise can use", f"json://{hook.address}/carer\n")
    for position in POSITIONS:
        terminal.sees(f"the sensor for the {position}")
        wait_until(lambda: all(sensor.streaming for sensor in visit.sensors.values()))
        visit.hand(position).shake(3)
        shaken_at = time.monotonic()
    assert terminal.exit_status() == 0
    assert time.monotonic() - shaken_at > 3  # No daemon may see only the end of a shake.
    assert PASSWORD not in terminal.text
    assert load_config(visit.config).care.timezone == "Europe/Berlin"
    devices = load_config(visit.config).wearers["room-12"].devices
    assert [d.address for d in devices.values()] == [s.address for s in visit.sensors.values()]


def begin_calibration(visit, status):
    terminal = visit.runs("calibrate", "sensor", "--wearer", "room-12")
    terminal.sees("shake it")
    visit.hand("ankle").shake(3)
    # The wearer sways. Sensors that lay dead still meanwhile would count as not worn.
    for position, degrees in product(("wrist", "chest"), (8, -8) * 3):
        visit.hand(position).rotate(np.array([1.0, 0, 0]), degrees, 1.5)
    terminal.sees("room-12 is monitored by the wrist and chest alone")
    wait_until(lambda: status()["calibrating"] == ["ankle"])
    return terminal


def calibrate_sensor(visit, status):
    begin_calibration(visit, status).hang_up()
    wait_until(lambda: not status()["calibrating"])

    terminal, hand = begin_calibration(visit, status), visit.hands["ankle"]
    sensor = visit.sensors["ankle"]
    terminal.sees("[x] face 1")
    sensor.in_range = False
    visit.bluez.drop(sensor)
    terminal.sees("is lost").answers("What is done is kept", "s")
    sensor.in_range = True
    terminal.sees("Face 1 is up")
    for face in (4, 2, 6, 3, 5):
        visit.hand("ankle").lay(face_up(face), 8, seconds=0.5)
        hand.rest(3)
    terminal.answers("Enter saves", "\r")
    assert terminal.exit_status() == 0
    assert "PASSED" in terminal.text
    wait_until(lambda: not status()["calibrating"])
    errors = stored(visit, "ankle").errors
    bias = [*errors.accelerometer.bias, *errors.gyroscope.bias]
    assert bias == pytest.approx(hand.flaws.bias, abs=0.03)


def calibrate_wearer(visit):
    terminal = visit.runs("calibrate", "wearer", "--wearer", "room-12")
    visit.does("wear")
    terminal.answers("press Enter", "\r")
    terminal.sees("raise the hand")
    visit.does("move", "wrist")
    terminal.sees("walk about ten steps")
    visit.does("walk")
    assert terminal.exit_status() == 0, terminal.text
    assert all(stored(visit, position).placement.position == position for position in POSITIONS)


def stored(visit, position):
    store = CalibrationStore(load_config(visit.config).storage.folder)
    return store.current(visit.sensors[position].address)


def test_from_the_box_to_a_monitored_wearer(
    day, bluez, guarded_broker, subscribe, daemon, keep, tmp_path, monkeypatch
):
    monkeypatch.setenv("TZ", "UTC")
    (neighbour,) = worn(day, ["chest"], wearer=1, repeat=True)
    neighbour.in_range = False
    visit = Visit(bluez, neighbour, tmp_path / "kinegate.toml", keep)
    set_up(visit, guarded_broker.port, hook := keep(Webhook(tmp_path)))

    neighbour.in_range = True
    heard = subscribe(lambda client: client.username_pw_set(USER, PASSWORD))
    other = f'[wearers.b]\nchest = {{ driver = "movesense", address = "{neighbour.address}" }}\n'
    daemon(configured := visit.config.read_text() + other)

    def status(name="room-12"):
        return json.loads(heard.latest(f"wearer/{name}/status") or "{}")

    wait_until(lambda: status().get("monitored") and status("b").get("monitored"))
    monitored_since = {
        name: len(heard.objects(f"wearer/{name}/status")) for name in ("room-12", "b")
    }

    calibrate_sensor(visit, status)
    calibrate_wearer(visit)

    visit.does("walk")
    terminal = visit.runs("monitor", "--wearer", "room-12")
    terminal.sees("WALKING monitored").answers("ankle streaming", "q")
    assert terminal.exit_status() == 0

    terminal = visit.runs("setup", "--wearer", "room-12", "--position", "wrist")
    terminal.answers("Looking for sensors", "\x03")
    assert (terminal.exit_status(), visit.config.read_text()) == (130, configured)
    assert "Nothing was changed" in terminal.text

    checks = json.loads(run("doctor", "--json", "--config", visit.config).stdout)["checks"]
    assert [check for check in checks if check["status"] == "failed"] == []
    assert [check["code"] for check in checks].count("streaming") == 4
    assert "notify.carer: sent" in run("test", "room-12", "--config", visit.config).stdout
    assert "TEST: an alert for room-12" in hook.titles("carer")

    assert neighbour.connections == 1
    for name, since in monitored_since.items():
        statuses = heard.objects(f"wearer/{name}/status")[since:]
        assert [(name, s["cause"]) for s in statuses if not s["monitored"]] == []
    assert "fall" not in [event["event_type"] for event in heard.objects("wearer/room-12/event")]
