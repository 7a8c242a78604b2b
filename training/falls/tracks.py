"""Each trial's accelerometers on the detector's grid, and the jolts that the daemon would find."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engines.layout import AXES, GRAVITY, Float32, Layout, Sensor, sensors_at
from gateway.motion.align import recorded_windows
from gateway.motion.impacts import AFTERMATH_S, WEAKEST_JOLT, excess, find_jolt
from gateway.motion.samples import POSITIONS, Recording, Samples, extent
from gateway.recognition.recent_jolts import WEAKEST_WITH_WRIST, RecentJolts
from training.datasets.catalogue import Source
from training.datasets.trial import Span, Trial
from training.falls.devices import (
    NURSES_BAND,
    SLEEP_LAB_BAND,
    SLOW_SENSOR,
    Device,
    turned_at_random,
)
from training.labels.everyday import with_stand_ins
from training.labels.falls import fall_span, impact_time
from training.networks.fall_features import RATE_HZ

# Whole days and nights, in which nobody is known to have fallen.
DAYS, NIGHTS = ("nurses", "exam-stress"), ("ichi14",)
ORDINARY_LIFE = (*DAYS, *NIGHTS)
# Ordinary life was recorded on cheap bands. Unless staged trials are too, the band gets learned.
_OTHER_DEVICES = (NURSES_BAND, NURSES_BAND, SLEEP_LAB_BAND, SLOW_SENSOR)
# A longer trial holds several falls under one label.
_LONGEST_FALL_TRIAL_S = 30.0
_SAMPLES_AT_ONCE = 100


@dataclass(frozen=True)
class Track:
    """`motion` is P × 3 × N in m/s², and zero where there was no data. Times count samples."""

    dataset: str
    person: str
    trial: str
    positions: tuple[str, ...]
    motion: Float32
    spans: Sequence[Span]
    fell_at: int | None
    # 0 as recorded, and from 1 as each of the other devices would have.
    copy: int = 0

    def jolts(self, positions: Collection[str]) -> list[int]:
        """Those that the daemon would find with only these positions worn."""
        rows = [row for row, position in enumerate(self.positions) if position in positions]
        strength = excess(self.motion[rows]).sum(axis=0)
        strength = np.pad(strength, (0, -len(strength) % RATE_HZ + round(AFTERMATH_S * RATE_HZ)))
        seconds = np.flatnonzero(strength.reshape(-1, RATE_HZ).max(axis=1) >= WEAKEST_JOLT)
        found = (find_jolt(strength, second * RATE_HZ, RATE_HZ) for second in seconds.tolist())
        return [at for at in found if at is not None]

    def wrist_penalties(self) -> dict[int, float]:
        """The jolts that the daemon would judge from the wrist alone, with the penalty of each."""
        strength, recent = excess(self.motion)[self.positions.index("wrist")], RecentJolts()
        penalties = {}
        for at in self.jolts(["wrist"]):
            if strength[at] >= WEAKEST_WITH_WRIST:
                recent.add(at / RATE_HZ)
                penalties[at] = recent.penalty(at / RATE_HZ)
        return penalties


def as_worn(trial: Trial) -> Trial | None:
    """The trial at the daemon's positions, with the waist or lower back as the chest."""
    renamed = with_stand_ins(trial).recording
    working = {s.position for s, samples in renamed.items() if _reads_gravity(s, samples)}
    recording = {s: v for s, v in renamed.items() if s.position in working.intersection(POSITIONS)}
    if not recording or (fall_span(trial) and np.ptp(extent(recording)) > _LONGEST_FALL_TRIAL_S):
        return None
    return replace(trial, recording=recording)


def _reads_gravity(sensor: Sensor, samples: Samples) -> bool:
    """One person's chest in UMAFall reads a quarter of the truth."""
    size = np.median(np.linalg.norm(samples.values[:5000], axis=1))
    return sensor.kind == "accelerometer" and bool(size > GRAVITY / 2)


def tracks_of(
    source: Source, people: Collection[str], devices: Sequence[Device] = _OTHER_DEVICES
) -> Iterator[Track]:
    """In a dataset with falls, each trial also comes as each of the devices would record it."""
    random = np.random.default_rng(0)
    devices = devices if any(map(fall_span, source.trials)) else ()
    for trial in filter(None, (as_worn(t) for t in source.trials if source.person(t) in people)):
        start, impact = extent(trial.recording)[0], impact_time(trial)
        spans = [Span((a - start) * RATE_HZ, (b - start) * RATE_HZ, x) for a, b, x in trial.spans]
        fell_at = None if impact is None else round((impact - start) * RATE_HZ)
        copies = [device.record(turned_at_random(trial.recording, random)) for device in devices]
        for copy, recording in enumerate([trial.recording, *copies]):
            names = source.dataset.name, source.person(trial), trial.name
            yield Track(*names, *on_grid(recording, start), spans, fell_at, copy)


def on_grid(recording: Recording, start: float) -> tuple[tuple[str, ...], Float32]:
    sensors = tuple(s for s in sensors_at(POSITIONS, ["accelerometer"]) if s in recording)
    layout = Layout(sensors=sensors, rate_hz=RATE_HZ, samples=_SAMPLES_AT_ONCE, frame="sensor")
    shifted = {s: recording[s]._replace(times=recording[s].times - start) for s in sensors}
    length = int(extent(shifted)[1] * RATE_HZ)
    motion = np.zeros((len(sensors), AXES, length + 2 * _SAMPLES_AT_ONCE), np.float32)
    for window in recorded_windows(shifted, layout, _SAMPLES_AT_ONCE, _SAMPLES_AT_ONCE / RATE_HZ):
        if (end := round(window.time * RATE_HZ)) > 0:
            motion[:, :, end - _SAMPLES_AT_ONCE : end] = window.motion
    return layout.positions, motion[:, :, :length]
