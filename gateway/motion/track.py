"""One sensor's rows of a recording, and whether their times and units can be right."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from engines.errors import KinegateError
from engines.layout import GRAVITY, Float32, Float64
from gateway.motion.csv_table import Table
from gateway.motion.resample import LONGEST_BRIDGED_GAP_S
from gateway.motion.samples import Samples
from gateway.motion.spool import LONGEST_STEP_BACK_S, SampleCursor, Spool

_LATEST_TIME_S = 1e10
_HIGHEST_RATE_HZ = 2000
_FEWEST_SAMPLES_TO_JUDGE = 50
# Above any wearer in g, and below a sensor that reads a quarter as it changes its range.
_LEAST_TYPICAL = 2.3
_BRISK = 3.0
# In °/s: what a wearer passes while moving briskly, and at some time.
_HARDLY_TURNING, _NEVER_TURNING = 15, 35


class _Median:
    """Of the parts' medians, each weighted by its length, so that the values need not be kept."""

    def __init__(self) -> None:
        self._parts: list[tuple[float, int]] = []

    def add(self, values: NDArray[Any]) -> None:
        if count := len(values):
            some = np.sort(values[:: count // 500 | 1])
            self._parts.append((float(some[len(some) // 2]), count))

    def value(self) -> float | None:
        if not self._parts:
            return None
        medians, counts = zip(*sorted(self._parts), strict=True)
        return medians[int(np.cumsum(counts).searchsorted(sum(counts) / 2))]


class Track:
    def __init__(self, position: str, file: IO[bytes]) -> None:
        self.position, self.spool = position, Spool(file)
        self.count, self.largest = 0, 0.0
        self.earliest, self.latest = np.inf, -np.inf
        self.size = _Median()
        self._step = _Median()
        self._second_row = ""

    def add(self, table: Table, rows: NDArray[np.intp], times: Float64, values: Float32) -> None:
        if (wrong := ~(np.abs(times) <= _LATEST_TIME_S)).any():
            problem = "too large. Write seconds, not milliseconds, or a date before 2262"
            problem = "missing" if np.isnan(times[wrong][0]) else problem
            raise table.error(int(rows[wrong.argmax()]), f"the time is {problem}.")
        latest = np.maximum.accumulate(np.concatenate(([self.latest], times)))
        if (wrong := times < latest[1:] - LONGEST_STEP_BACK_S).any():
            raise table.error(
                int(rows[wrong.argmax()]),
                f"time runs backwards for the {self.position}. "
                "Sort the rows, or split the file here.",
            )
        if self.count < 2 <= self.count + len(rows):
            self._second_row = table.place(int(rows[1 - self.count]))
        steps = np.diff(latest if self.count else latest[1:])
        self._step.add(steps[steps > 0])
        self.size.add(_sizes(values))
        self.count += len(rows)
        self.largest = max(self.largest, float(np.abs(values).max()))
        self.earliest, self.latest = min(self.earliest, float(times.min())), float(latest[-1])
        self.spool.append(Samples(times, values))

    def check_times(self) -> None:
        step = self._step.value()
        if self.count > 2 and (step is None or step > LONGEST_BRIDGED_GAP_S):
            apart = f"are {step:g} apart" if step else "never change"
            raise KinegateError(
                f"{self._second_row}: the {self.position}'s times {apart}. Write seconds with "
                "their fractions, not milliseconds; at least 5 samples a second are needed."
            )
        most = _FEWEST_SAMPLES_TO_JUDGE + _HIGHEST_RATE_HZ * (self.latest - self.earliest)
        if self.count > most:
            raise KinegateError(
                f"{self._second_row}: the {self.position}'s times are {step:g} apart. Write "
                f"seconds, not minutes or days; at most {_HIGHEST_RATE_HZ} samples a second "
                "are read."
            )


def check_units(path: Path, acceleration: Track, rate: Track | None) -> None:
    position, typical = acceleration.position, acceleration.size.value() or 0.0
    enough = acceleration.count >= _FEWEST_SAMPLES_TO_JUDGE
    if enough and not _LEAST_TYPICAL < typical < 5 * GRAVITY:
        hint = " If it is in g, multiply it by 9.81." if 0.7 < typical < _LEAST_TYPICAL else ""
        raise KinegateError(
            f"{path}: the {position}'s acceleration is typically {typical:.3g}, but must be in "
            f"m/s² with gravity, about 9.8 at rest.{hint}"
        )
    if rate and rate.largest < _NEVER_TURNING and _moves_without_turning(acceleration, rate):
        raise KinegateError(
            f"{path}: the {position} moves briskly but hardly turns, so its angular rate "
            "seems to be in rad/s. Multiply it by 57.296 for °/s, or leave it empty."
        )


def _moves_without_turning(acceleration: Track, rate: Track) -> bool:
    rates, moments = SampleCursor(rate.spool.pieces()), 0
    for times, values in acceleration.spool.pieces():
        brisk = times[np.abs(_sizes(values) - GRAVITY) > _BRISK]
        turning = rates.take_before(times[-1] + LONGEST_BRIDGED_GAP_S)
        if len(brisk) and len(turning.times):
            meanwhile = turning.values.take(turning.times.searchsorted(brisk), 0, mode="clip")
            if np.abs(meanwhile).max() >= _HARDLY_TURNING:
                return False
            moments += len(brisk)
    return moments >= _FEWEST_SAMPLES_TO_JUDGE


def _sizes(values: Float32) -> Float32:
    x, y, z = values.T
    sizes: Float32 = np.sqrt(x * x + y * y + z * z)
    return sizes
