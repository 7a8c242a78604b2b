"""Windows of aligned motion, and the batches in which they are measured.

On one window, a NumPy call costs far more than its arithmetic. So each measure is taken of a whole
batch when it is first needed: of many seconds of a recording, or of many wearers in the daemon.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.layout import Float32

_LEAST_COVERAGE = 0.5

# From B × S × Q × R motion and its B × S × R mask, to a result for each window.
Measure = Callable[[Float32, Float32], NDArray[Any]]


@dataclass(slots=True, eq=False)
class Batch:
    motion: Float32
    valid: Float32
    # Whether these are one wearer's windows, one after another.
    is_sequence: bool = False
    results: dict[Measure, NDArray[Any]] = field(default_factory=dict)
    # The batches of their last samples, by how many.
    ends: dict[int, "Batch"] = field(default_factory=dict)


class Window:
    """Sensors × axes × samples (S × Q × R), ending at `time`. `motion` is 0 where `valid` is."""

    __slots__ = ("batch", "place", "time")

    def __init__(self, time: float, motion: Float32, valid: Float32) -> None:
        self.time, self.batch, self.place = time, Batch(motion[None], valid[None]), 0

    @classmethod
    def in_batch(cls, time: float, batch: Batch, place: int) -> "Window":
        window = cls.__new__(cls)
        window.time, window.batch, window.place = time, batch, place
        return window

    @property
    def motion(self) -> Float32:
        motion: Float32 = self.batch.motion[self.place]
        return motion

    @property
    def valid(self) -> Float32:
        valid: Float32 = self.batch.valid[self.place]
        return valid

    def measured(self, measure: Measure) -> Any:
        """This window's part of the result. `measure` must be the same function each time."""
        batch = self.batch
        if (result := batch.results.get(measure)) is None:
            result = batch.results[measure] = measure(batch.motion, batch.valid)
        return result[self.place]

    def sums(self) -> list[list[float]]:
        """For each sensor and axis."""
        sums: list[list[float]] = self.measured(_sums).tolist()
        return sums

    def counts(self) -> list[float]:
        """For each sensor, its valid samples."""
        counts: list[float] = self.measured(_counts).tolist()
        return counts

    def covered(self) -> list[bool]:
        """For each sensor, whether it has enough of the window to be judged."""
        least = _LEAST_COVERAGE * self.batch.valid.shape[2]
        return [count >= least for count in self.counts()]

    def last(self, samples: int) -> "Window":
        batch = self.batch
        if (end := batch.ends.get(samples)) is None:
            if samples >= batch.valid.shape[2]:
                return self
            parts = batch.motion[..., -samples:], batch.valid[..., -samples:]
            end = batch.ends[samples] = Batch(*parts, batch.is_sequence)
        return Window.in_batch(self.time, end, self.place)

    def following(self, most: int, hop_s: float) -> list["Window"]:
        """The same wearer's next windows, as far as they were cut along with this one."""
        batch, place = self.batch, self.place
        count = min(most, len(batch.valid) - 1 - place) if batch.is_sequence else 0
        return [
            Window.in_batch(self.time + n * hop_s, batch, place + n) for n in range(1, count + 1)
        ]


def in_one_batch(windows: Sequence[Window]) -> list[Window]:
    """Copies of windows that have the same shape."""
    batch = Batch(*stacked(windows))
    return [Window.in_batch(window.time, batch, n) for n, window in enumerate(windows)]


def stacked(windows: Sequence[Window]) -> tuple[Float32, Float32]:
    return np.array([w.motion for w in windows]), np.array([w.valid for w in windows])


def _sums(motion: Float32, _valid: Float32) -> Float32:
    sums: Float32 = motion.sum(axis=3)
    return sums


def _counts(_motion: Float32, valid: Float32) -> Float32:
    counts: Float32 = valid.sum(axis=2)
    return counts
