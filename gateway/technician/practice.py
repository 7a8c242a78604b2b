"""`--simulate`: a gateway to practise on, with simulated sensors and temporary files."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engines.layout import AXES, KINDS
from gateway.calibration.record import Correction, SensorErrors
from gateway.calibration.store import CalibrationStore, utc_now
from gateway.config.paths import default_state_folder
from gateway.control.sensor_access import Feed, Found
from gateway.core.radios import RadioStatus
from gateway.core.snapshot import SensorHealth
from gateway.motion.samples import POSITIONS, Samples
from gateway.simulation.hand import Hand, InjectedErrors
from gateway.technician.config_editor import ConfigEditor
from gateway.technician.context import CommandContext
from gateway.technician.screen import Screen
from gateway.technician.simulated_technician import SimulatedTechnician

WEARER = "room-0"
_RATE_HZ = 52.0
_MAKES = (("movesense", "Movesense 2301"), ("dot", "Movella DOT"), ("movesense", "Movesense 2317"))


@dataclass
class PracticeSensor:
    found: Found
    hand: Hand
    delay_s: float = 0.0
    battery_percent: int = 80
    # When it is out of range.
    lost_s: tuple[float, float] = (0.0, 0.0)


class PracticeSensorAccess:
    """Its clock starts at zero, and keeps to real time only if it is `paced`."""

    def __init__(self, *, paced: bool) -> None:
        self.sensors = {
            position: PracticeSensor(
                Found(f"02:00:00:00:00:0{n + 1}", name, driver, -55 - 6 * n),
                Hand(InjectedErrors.drawn(np.random.default_rng(n)), n),
                delay_s=0.015 * n,
            )
            for n, (position, (driver, name)) in enumerate(zip(POSITIONS, _MAKES, strict=True))
        }
        self.technician = SimulatedTechnician(
            {p: sensor.hand for p, sensor in self.sensors.items()}
        )
        self.out_of_service: list[str] = []
        self._paced, self._now, self._polled = paced, 0.0, 0.0
        self._listened: list[PracticeSensor] = []

    def now(self) -> float:
        return self._now

    def scan(self, seconds: float) -> list[Found]:
        self._wait(seconds)
        return [sensor.found for sensor in self.sensors.values() if self._in_range(sensor)]

    def listen(
        self, drivers: Mapping[str, str], *, out_of_service: bool = False, raw: bool = False
    ) -> None:
        self._listened = [s for s in self.sensors.values() if s.found.address in drivers]
        self.out_of_service = [*drivers] if out_of_service else []

    def poll(self, wait_s: float) -> dict[str, Feed]:
        self._wait(wait_s)
        times = np.arange(int(self._polled * _RATE_HZ), int(self._now * _RATE_HZ)) / _RATE_HZ
        self._polled, feeds = self._now, {}
        for n, sensor in enumerate(self.sensors.values()):
            own, linked = times + n / _RATE_HZ / len(self.sensors), self._in_range(sensor)
            parts = np.hsplit(sensor.hand.at(own).astype(np.float32), len(KINDS))
            samples = {
                k: Samples(own + sensor.delay_s, v) for k, v in zip(KINDS, parts, strict=True)
            }
            if sensor in self._listened:
                feeds[sensor.found.address] = Feed(
                    samples if linked else {}, _health(sensor, linked)
                )
        return feeds

    def radios(self) -> list[RadioStatus]:
        return []

    def overview(self) -> dict[str, Any] | None:
        return None

    def reload(self) -> None:
        """There is no daemon to tell."""

    def _in_range(self, sensor: PracticeSensor) -> bool:
        return not sensor.lost_s[0] <= self._now < sensor.lost_s[1]

    def _wait(self, seconds: float) -> None:
        self._now += seconds
        if self._paced:
            time.sleep(seconds)


def _health(sensor: PracticeSensor, linked: bool) -> dict[str, Any]:
    health = SensorHealth(
        "",
        "streaming" if linked else "searching",
        rate_hz=_RATE_HZ,
        loss=0.0,
        signal_dbm=sensor.found.signal_dbm,
        battery_percent=sensor.battery_percent,
    )
    return health.payload(0.0)


def practice_context(
    folder: Path, screen: Screen, access: PracticeSensorAccess, *, unconfigured: bool
) -> CommandContext:
    """Unless `unconfigured`, a wearer is configured and their chest sensor is calibrated."""
    file = ConfigEditor(folder / "kinegate.toml")
    if not unconfigured:
        devices: dict[tuple[str, ...], Any] = {
            ("wearers", WEARER, position): {"driver": s.found.driver, "address": s.found.address}
            for position, s in access.sensors.items()
        }
        file.save({("gateway",): "practice", **devices})
        chest, parts = access.sensors["chest"], (slice(AXES), slice(AXES, None))
        flaws = chest.hand.flaws
        corrections = {
            kind: Correction.of(kind, flaws.matrix[part, part], flaws.bias[part])
            for kind, part in zip(KINDS, parts, strict=True)
        }
        errors = SensorErrors.model_validate({"measured": utc_now(), **corrections})
        store = CalibrationStore(default_state_folder(file.path))
        store.add(chest.found.address, made_by="sensor", errors=errors)
    screen.on_prompt = lambda prompt: access.technician.follow_prompt(prompt.action, prompt.subject)
    return CommandContext(
        file.path, screen, lambda _: nullcontext(access), lambda _: set(), simulated=True
    )


@contextmanager
def practice(
    screen: Screen, *, paced: bool, unconfigured: bool, wearer_moves: bool
) -> Iterator[CommandContext]:
    """With `wearer_moves`, the wearer goes about their day and leaves the board's range once."""
    access = PracticeSensorAccess(paced=paced)
    if wearer_moves:
        access.technician.start_daily_routine()
        access.sensors["wrist"].lost_s = (24.0, 30.0)
    with tempfile.TemporaryDirectory(prefix="kinegate-practice-") as folder:
        screen.say("Practice: the sensors are simulated and move by themselves.", "yellow")
        yield practice_context(Path(folder), screen, access, unconfigured=unconfigured)
        screen.say("That was practice: nothing is kept.", "yellow")
