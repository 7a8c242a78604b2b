"""Sensor time from counters that wrap, restart and repeat, and packets into bursts."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engines.layout import AXES, KINDS, Float32
from gateway.motion.samples import LARGEST_READING
from gateway.sensors.drivers.driver import Burst, Payload

_REPEATED_WITHIN_S = 1.0
# A packet is never delayed by this much more than the one before it.
LARGEST_SURPRISE_S = 30.0
_STEPS_REMEMBERED = 64
_SAME_PERIOD_WITHIN = 0.15


class Counter:
    """Unwraps a sensor's clock. The time that has passed here tells a wrap from a reboot."""

    def __init__(self, bits: int, tick_s: float) -> None:
        self._wrap, self._tick_s = 1 << bits, tick_s
        self._stamp: int | None = None
        self._arrival = 0.0
        self._ticks = 0

    def read(self, stamp: int, arrival: float) -> float | None:
        """Seconds since the clock began anew, which is 0. Nothing for a packet seen before."""
        if self._stamp is not None:
            elapsed = (arrival - self._arrival) / self._tick_s
            step = stamp - self._stamp
            step += round((elapsed - step) / self._wrap) * self._wrap
            continues = abs(step - elapsed) * self._tick_s < LARGEST_SURPRISE_S
            if continues and -_REPEATED_WITHIN_S < step * self._tick_s <= 0:
                return None
            self._ticks = self._ticks + step if continues and step > 0 else 0
        self._stamp, self._arrival = stamp, arrival
        return self._ticks * self._tick_s


class Period:
    """The true sample period, from the steps between stamps. Lost packets only lengthen a step."""

    def __init__(self) -> None:
        self._steps: deque[float] = deque(maxlen=_STEPS_REMEMBERED)

    def learn(self, periods_s: Sequence[float], nominal_s: float) -> float:
        self._steps.extend(periods_s)
        if not self._steps:
            return nominal_s
        steps = sorted(self._steps)
        short = steps[len(steps) // 4]
        whole = [step for step in steps if abs(step - short) <= _SAME_PERIOD_WITHIN * short]
        return sum(whole) / len(whole)


class Packet(NamedTuple):
    """`body` is N × 3 float32 accelerations, then as many rates. `start_s` is from a Counter."""

    start_s: float
    arrival: float
    body: Payload


def float_bursts(
    packets: list[Packet], period: Period, packets_hz: float
) -> tuple[list[Burst], int]:
    """The bursts in these packets, and how many packets held impossible readings."""
    runs: list[list[Packet]] = []
    for packet in packets:
        if runs and packet.start_s and len(packet.body) == len(runs[-1][-1].body):
            runs[-1].append(packet)
        else:
            runs.append([packet])
    bursts, impossible = [], 0
    for run in runs:
        firsts, stamps, bodies = zip(*run, strict=True)
        starts, arrivals = np.array(firsts), np.array(stamps)
        values: Float32 = np.frombuffer(b"".join(bodies), "<f4").reshape(
            len(run), len(KINDS), -1, AXES
        )
        count = values.shape[2]
        period_s = period.learn(
            ((starts[1:] - starts[:-1]) / count).tolist(), 1 / packets_hz / count
        )
        if not np.abs(values).max() <= LARGEST_READING:
            possible = (np.abs(values) <= LARGEST_READING).all(axis=(1, 2, 3))
            impossible += int((~possible).sum())
            starts, arrivals, values = starts[possible], arrivals[possible], values[possible]
        if len(starts):
            times = np.add.outer(starts, period_s * np.arange(count))
            readings = {kind: values[:, n].reshape(-1, AXES) for n, kind in enumerate(KINDS)}
            bursts.append(
                Burst(times.ravel(), readings, period_s, times[:, -1], arrivals, not firsts[0])
            )
    return bursts, impossible
