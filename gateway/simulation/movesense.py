"""A Movesense that measures a recording."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engines.layout import AXES, KINDS, Float32, Float64, Sensor
from gateway.motion.resample import LONGEST_BRIDGED_GAP_S
from gateway.motion.samples import Recording, Samples, extent
from gateway.sensors.drivers.movesense import (
    STATUS_OK,
    SUBSCRIBE,
    UNSUBSCRIBE,
    encode_data,
    encode_reply,
)

_STATUS_NOT_FOUND = 404
_PACKETS_HZ = 13
_RATES_HZ = {f"/Meas/IMU6/{rate}".encode(): rate for rate in (13, 26, 52, 104)}


@dataclass
class SimulatedMovesense:
    """Answers commands, and once subscribed sends what the position felt. Gaps stay gaps."""

    recording: Recording
    position: str
    repeat: bool = False
    uptime_s: float = 100.0
    clock_error: float = 0.0
    rate_error: float = 0.0
    # Reference and rate.
    subscription: tuple[int, int] | None = None

    def command(self, data: bytes) -> bytes:
        opcode, reference, path = data[0], data[1], data[2:].rstrip(b"\0")
        if opcode == SUBSCRIBE and path in _RATES_HZ:
            self.subscription = reference, _RATES_HZ[path]
        elif opcode == UNSUBSCRIBE:
            self.subscription = None
        else:
            return encode_reply(reference, _STATUS_NOT_FOUND)
        return encode_reply(reference, STATUS_OK)

    def notifications(self, start: float = 0.0) -> Iterator[tuple[float, bytes]]:
        """Each with the time, in the recording, at which it is ready to be sent."""
        duration = extent(self.recording)[1]
        for packet in itertools.count():
            if self.subscription is None:
                return
            reference, rate_hz = self.subscription
            count = rate_hz // _PACKETS_HZ
            times = start + (packet * count + np.arange(count)) / rate_hz / (1 + self.rate_error)
            if times[-1] > duration and not self.repeat:
                return
            acceleration, rate = (
                _read(self.recording.get(Sensor(self.position, kind)), times % duration)
                for kind in KINDS
            )
            if acceleration is not None:
                clock_ms = int(1000 * (self.uptime_s + times[0] * (1 + self.clock_error)))
                rate = np.zeros_like(acceleration) if rate is None else rate
                for data in encode_data(reference, clock_ms, acceleration, rate):
                    yield float(times[-1]), data


def _read(samples: Samples | None, times: Float64) -> Float32 | None:
    if samples is None:
        return None
    after = samples.times.searchsorted(times).clip(1, len(samples.times) - 1)
    earlier, later = samples.times[after - 1], samples.times[after]
    if ((times < earlier) | (times > later) | (later - earlier > LONGEST_BRIDGED_GAP_S)).any():
        return None
    near = slice(after.min() - 1, after.max() + 1)
    axes = [np.interp(times, samples.times[near], samples.values[near, i]) for i in range(AXES)]
    return np.array(axes, np.float32).T
