"""The samples and health of the sensors that a command is listening to."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from engines.errors import KinegateError
from engines.layout import KINDS, Float64, Kind
from gateway.calibration.gestures import SHAKE_S, is_shaken
from gateway.config import DeviceConfig
from gateway.control.bench import Bench
from gateway.motion.resample import LONGEST_BRIDGED_GAP_S
from gateway.motion.samples import SampleBuffer, Samples

TICK_S = 0.25
PATIENCE_S = 120.0
# Longer than the slowest make holds its samples back.
SILENT_AFTER_S = 4.0
_SLOW_TO_CONNECT_S = 12.0


class StuckError(KinegateError):
    """A step was not done in time."""


class Listener:
    """Sensors go by a name that the technician knows: a position, or what they advertise."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.health: dict[str, dict[str, Any]] = {}
        # What the last tick brought.
        self.fresh: dict[str, dict[Kind, Samples]] = {}
        self._addresses: dict[str, str] = {}
        self._buffers: dict[str, dict[Kind, SampleBuffer]] = {}
        self._since = self._progressed = bench.now()

    def listen(self, devices: Mapping[str, DeviceConfig], *, out_of_service: bool = False) -> None:
        drivers = {device.address: device.driver for device in devices.values()}
        self.bench.listen(drivers, out_of_service=out_of_service)
        self._addresses = {name: device.address for name, device in devices.items()}
        self._buffers = {name: {kind: SampleBuffer() for kind in KINDS} for name in devices}
        self.health = {name: {} for name in devices}
        self._since = self.bench.now()

    def tick(self) -> None:
        feeds = self.bench.poll(TICK_S)
        self.fresh = {}
        for name, address in self._addresses.items():
            if feed := feeds.get(address):
                self.fresh[name], self.health[name] = feed
                for kind, samples in feed.samples.items():
                    self._buffers[name][kind].append(samples)

    def ticks(self, awaited: str) -> Iterator[float]:
        """The seconds since the start or the last `progress`, until patience runs out."""
        self.progress()
        while (waited_s := self.bench.now() - self._progressed) < PATIENCE_S:
            self.tick()
            yield waited_s
        cause = f" {trouble}" if (trouble := self.trouble()) else ""
        raise StuckError(f"Gave up after {PATIENCE_S:g} s of waiting for {awaited}.{cause}")

    def progress(self) -> None:
        self._progressed = self.bench.now()

    def forget_before(self, time: float) -> None:
        for buffers in self._buffers.values():
            for buffer in buffers.values():
                buffer.forget_before(time)

    def samples(self, name: str, kind: Kind = "accelerometer") -> Samples:
        rows = self._buffers[name][kind].rows
        return Samples(rows[0], rows[1:].T.astype(np.float32, order="C"))

    def latest(self, name: str) -> float:
        return self._buffers[name]["accelerometer"].latest

    def is_linked(self, name: str) -> bool:
        return self.health[name].get("state") == "streaming"

    def is_heard(self, name: str) -> bool:
        return self.is_linked(name) and self.bench.now() - self.latest(name) < SILENT_AFTER_S

    def last(self, name: str, seconds: float, not_before: float = -math.inf) -> Float64 | None:
        """The latest acceleration, if there is that much of it without a gap."""
        rows, start = self._buffers[name]["accelerometer"].rows, self.latest(name) - seconds
        if start < not_before or not self.is_heard(name):
            return None
        rows = rows[:, rows[0].searchsorted(start) :]
        whole = np.diff(rows[0], prepend=start).max() <= LONGEST_BRIDGED_GAP_S
        return rows[1:].T if whole else None

    def shaken(self, not_before: float) -> list[str]:
        recent = {name: self.last(name, SHAKE_S, not_before) for name in self._addresses}
        return [name for name, values in recent.items() if values is not None and is_shaken(values)]

    def trouble(self) -> str | None:
        """What to tell the technician about the sensors that send nothing."""
        silent = [name for name in self._addresses if not self.is_heard(name)]
        if lost := [name for name in silent if math.isfinite(self.latest(name))]:
            return f"The link to the {listed(lost)} sensor is lost. Bring it nearer to the board."
        if silent and self.bench.now() - self._since > _SLOW_TO_CONNECT_S:
            return (
                f"The {listed(silent)} sensor does not answer. Wake it, check its battery, and "
                "close any phone app that uses it."
            )
        return f"Connecting to the {listed(silent)} sensor." if silent else None


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
