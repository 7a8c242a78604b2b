"""Cuts windows on one time grid from sensors that each have their own rate and delay."""

import math
import sys
from collections.abc import Iterator, Mapping

import numpy as np

from engines.layout import AXES, Layout, Sensor
from gateway.motion.resample import LONGEST_BRIDGED_GAP_S, Resampler, SampleBuffer, sliding
from gateway.motion.samples import Recording, Samples, extent
from gateway.motion.window import Batch, Window

_HOPS_AT_ONCE = 32
_FORGET_EVERY_S = 8.0
_ROUNDING_S = 1e-6
# Samples that come later than this after their window was cut are not judged.
LATEST_SAMPLES_S = 10.0


def live_hop(layout: Layout) -> int:
    """A second's worth of samples, or the whole window if that is shorter."""
    return min(round(layout.rate_hz), layout.samples)


class Aligner:
    """Cuts one wearer's windows. Window n ends just before grid point (n + phase) × hop.

    `lateness_s` names the wearer's sensors, and how long each is waited for before it is masked.
    Silence yields one empty window, however long it lasts. When samples come after all, the
    windows that lacked them are given again, so `Window.time` can step back.
    """

    def __init__(
        self,
        layout: Layout,
        lateness_s: Mapping[Sensor, float],
        hop: int | None = None,
        phase: float = 0.0,
    ) -> None:
        self._layout = layout
        self._hop = hop or live_hop(layout)
        self._hop_s = self._hop / layout.rate_hz
        self._shift = round(phase * self._hop)
        self._shift_s = self._shift / layout.rate_hz
        self._resampler = Resampler(layout.rate_hz, self._hop)
        self._lateness_s = lateness_s
        self._buffers = {s: SampleBuffer() for s in layout.sensors if s in lateness_s}
        self._by_index = {layout.sensors.index(s): buffer for s, buffer in self._buffers.items()}
        overlap = layout.samples - self._hop
        self._tail = np.zeros((len(layout.sensors), AXES + 1, overlap), np.float32)
        self._silent = True
        self._overlap_s = overlap / layout.rate_hz
        self._forgot_at = -math.inf
        # The earliest sample that came after its window was cut.
        self._late_from = math.inf
        self._go_to(-sys.maxsize // 2)

    def push(self, sensor: Sensor, samples: Samples) -> None:
        if (buffer := self._buffers.get(sensor)) is None:
            return
        latest = buffer.latest
        buffer.append(samples)
        if latest < self._cut_until and buffer.latest > latest:
            first = max(latest, float(samples.times[0]))
            if first < self._cut_until < buffer.latest + LATEST_SAMPLES_S:
                self._late_from = min(self._late_from, first)

    def forget(self, position: str) -> None:
        """Drop a position's samples. Those pushed in their place count as late."""
        for sensor in [sensor for sensor in self._buffers if sensor.position == position]:
            self._buffers[sensor] = SampleBuffer()
            self._by_index[self._layout.sensors.index(sensor)] = self._buffers[sensor]

    def windows(self, now: float) -> Iterator[Window]:
        """The windows that are complete by `now`, or have been waited for long enough."""
        settled, bridged_from = math.inf, now - LONGEST_BRIDGED_GAP_S
        for sensor, buffer in self._buffers.items():
            if (latest := buffer.latest) < settled:
                lateness_s = self._lateness_s[sensor]
                # Nothing is on its way, and no new sample could bridge the gap.
                is_gone = not lateness_s and latest < bridged_from
                settled = min(settled, now if is_gone else max(latest, bridged_from - lateness_s))
        return self._windows_until(settled - self._resampler.reach_s)

    def flush(self, end: float) -> Iterator[Window]:
        """The windows up to `end`, when no more samples will come."""
        return self._windows_until(end + _ROUNDING_S)

    def _go_to(self, window: int) -> None:
        self._next = window
        # No window can be complete before this time.
        self.due: float = window * self._hop_s + self._shift_s
        # Samples before this time belong in windows that have been given.
        self._cut_until = (
            self.due - self._hop_s + self._resampler.reach_s - 1 / self._layout.rate_hz
        )

    def _windows_until(self, time: float) -> Iterator[Window]:
        stop = math.floor((time * self._layout.rate_hz + 1 - self._shift) / self._hop) + 1
        if self._late_from < math.inf:
            stop = max(stop, self._next)
            self._rewind()
        while self._skip_silence(stop) < stop:
            yield from self._cut(min(stop - self._next, _HOPS_AT_ONCE))

    def _rewind(self) -> None:
        """Go back to the first window that late samples change."""
        since = max(self._late_from - self._resampler.margin_s, self.due - LATEST_SAMPLES_S)
        self._go_to(min(self._next, math.ceil((since - self._shift_s) / self._hop_s)))
        self._late_from, self._silent = math.inf, False
        sensors, rows, overlap = self._tail.shape
        length = math.ceil(overlap / self._hop) * self._hop
        if length:
            grid = np.zeros((sensors, rows, length), np.float32)
            first = (self._next - 1) * self._hop + self._shift - length
            self._resampler.grid(self._by_index, first, grid)
            self._tail = grid[:, :, length - overlap :]

    def _skip_silence(self, stop: int) -> int:
        if self._silent:
            since = self.due - self._hop_s - self._resampler.margin_s
            starts = [t for b in self._buffers.values() if (t := b.first_after(since)) < math.inf]
            lead_s = self._resampler.reach_s + self._shift_s
            resume = (min(starts) - lead_s) // self._hop_s if starts else stop
            self._go_to(max(self._next, min(int(resume), stop)))
        return self._next

    def _cut(self, hops: int) -> Iterator[Window]:
        first, hop = self._next, self._hop
        sensors, rows, overlap = self._tail.shape
        grid = np.zeros((sensors, rows, overlap + hops * hop), np.float32)
        grid[:, :, :overlap] = self._tail
        self._resampler.grid(self._by_index, (first - 1) * hop + self._shift, grid[:, :, overlap:])
        self._tail = grid[:, :, hops * hop :]
        self._go_to(first + hops)
        if self.due >= self._forgot_at + _FORGET_EVERY_S:
            self._forget_old_samples()
        blocks = sliding(grid, hops, hop, overlap + hop)
        batch = Batch(blocks[:, :, :AXES], blocks[:, :, AXES], is_sequence=True)
        for n, heard in enumerate(batch.valid.max(axis=(1, 2)).tolist()):
            was_silent, self._silent = self._silent, not heard
            if heard or not was_silent:
                yield Window.in_batch((first + n) * self._hop_s + self._shift_s, batch, n)

    def _forget_old_samples(self) -> None:
        self._forgot_at = self.due
        needed_from = self.due - LATEST_SAMPLES_S - self._overlap_s - 3 * self._hop_s
        for buffer in self._buffers.values():
            buffer.forget_before(needed_from - self._resampler.margin_s)


def recorded_windows(
    recording: Recording, layout: Layout, hop: int | None = None, beyond_s: float = 0.0
) -> Iterator[Window]:
    """The windows that a live aligner would cut from these samples."""
    aligner = Aligner(layout, dict.fromkeys(recording, 0.0), hop)
    for sensor, samples in recording.items():
        aligner.push(sensor, samples)
    return aligner.flush(extent(recording)[1] + beyond_s)
