"""Labelled windows, cut and turned upright by the daemon's own code."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.errors import KinegateError
from engines.layout import Float32, Float64
from gateway.core.labels import LOCOMOTION, WALKING
from gateway.motion.align import recorded_windows
from gateway.motion.mounting import Mounting
from gateway.motion.samples import Recording, extent
from gateway.motion.window import Window
from training.datasets.catalogue import Source
from training.datasets.trial import NULL, Trial
from training.fit.task import Task
from training.labels.everyday import everyday_trial
from training.labels.falls import labelled_impacts

_LEAST_LABELLED_SHARE = 0.95
_LEAST_VALID_SHARE = 0.75
# Below this spread of acceleration, in m/s², a "walking" wearer is in fact standing still.
_LEAST_LOCOMOTION = 0.7
_WINDOWS_FOR_VERTICAL = 60
_SHORT_TRIAL_S = 45.0
_LEFT = "left_"


@dataclass(frozen=True)
class Windows:
    """N windows. `sample_labels` is N × R, with −1 where a sample has no label."""

    motion: Float32
    valid: Float32
    labels: NDArray[np.int64]
    sample_labels: NDArray[np.int8]
    end_times: Float64
    datasets: NDArray[np.str_]
    people: NDArray[np.str_]
    trials: NDArray[np.str_]
    official_test: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Windows":
        return Windows(**{name: column[rows] for name, column in vars(self).items()})


class _LabelledWindow(NamedTuple):
    window: Window
    label: int
    sample_labels: NDArray[np.int8]
    trial: Trial


def cut_windows(sources: Sequence[Source], task: Task) -> Windows:
    rows = []
    for source in sources:
        for cuts in _cuts_by_mounting(source, task):
            rows += [
                (
                    *(window.motion, window.valid, label, sample_labels, window.time),
                    *(source.dataset.name, source.person(trial), trial.name, trial.official_test),
                )
                for window, label, sample_labels, trial in _in_task_frame(cuts, task)
            ]
    if not rows:
        positions = ", ".join(task.layout.positions)
        raise KinegateError(f"no labelled span with data from {positions} is as long as a window.")
    return Windows(*(np.array(column) for column in zip(*rows, strict=True)))


def _cuts_by_mounting(source: Source, task: Task) -> Iterator[list[_LabelledWindow]]:
    """Windows grouped by who wore the sensors, on which day, and on which side."""
    groups: dict[tuple[str, float, int], list[_LabelledWindow]] = defaultdict(list)
    for whole in source.trials:
        trial = everyday_trial(source.dataset, whole) if task.kind == "everyday" else whole
        for side, recording in enumerate(_both_body_sides(trial.recording, task)):
            if recording.keys() & task.layout.sensors:
                groups[trial.person, trial.unix_start, side] += (
                    _cut_impacts(trial, recording, task)
                    if task.kind == "falls"
                    else _cut_trial(source, trial, recording, task)
                )
    return iter(groups.values())


def _both_body_sides(recording: Recording, task: Task) -> Iterator[Recording]:
    """The recording, and for a pooled task once more with the left limbs in place."""
    yield recording
    left = {
        sensor._replace(position=sensor.position.removeprefix(_LEFT)): samples
        for sensor, samples in recording.items()
        if sensor.position.startswith(_LEFT)
    }
    if left and task.pooled:
        yield recording | left


def _cut_trial(
    source: Source, trial: Trial, recording: Recording, task: Task
) -> Iterator[_LabelledWindow]:
    spans = [
        (span, task.targets.index(span.label))
        for span in task.spans(source.dataset, trial)
        if span.label in task.targets
    ]
    if not spans:
        return
    samples, rate_hz = task.layout.samples, task.layout.rate_hz
    # With a null class every moment has a label, and a window takes the commonest.
    least = 1 if NULL in task.labels else _LEAST_LABELLED_SHARE * samples
    # Short trials hold the rare movements, so they are cut more finely.
    is_short = task.pooled and extent(recording)[1] < _SHORT_TRIAL_S
    for window in recorded_windows(
        recording, task.layout, task.hop // 3 + 1 if is_short else task.hop
    ):
        start = window.time - samples / rate_hz
        sample_labels = np.full(samples, -1, np.int8)
        for span, label in spans:
            if span.start < window.time and span.end > start:
                first, last = (max(0, round((t - start) * rate_hz)) for t in span[:2])
                sample_labels[first:last] = label
        counts = np.bincount(sample_labels + 1, minlength=2)[1:]
        if counts.max() >= least and window.valid.mean(axis=1).max() >= _LEAST_VALID_SHARE:
            yield _LabelledWindow(window, int(counts.argmax()), sample_labels, trial)


def _cut_impacts(trial: Trial, recording: Recording, task: Task) -> Iterator[_LabelledWindow]:
    for window, is_fall in labelled_impacts(trial, recording, task.layout):
        yield _LabelledWindow(
            window, int(is_fall), np.full(task.layout.samples, is_fall, np.int8), trial
        )


def _in_task_frame(cuts: list[_LabelledWindow], task: Task) -> Iterator[_LabelledWindow]:
    if task.layout.frame == "sensor":
        yield from cuts
        return
    moving = [task.targets[cut.label] in LOCOMOTION for cut in cuts]
    kept = [
        (cut, moves)
        for cut, moves in zip(cuts, moving, strict=True)
        if not (moves and _is_pause(cut.window, task))
    ]
    walking = [cut.window for cut, _ in kept if task.targets[cut.label] == WALKING]
    mounting = Mounting(task.layout)
    for window in walking[:: max(1, len(walking) // _WINDOWS_FOR_VERTICAL)]:
        mounting.learn(window)
    for cut, moves in kept:
        window, knows_vertical = mounting.upright(cut.window)
        if knows_vertical or moves:
            yield cut._replace(window=window)


def _is_pause(window: Window, task: Task) -> bool:
    rows = [i for i, sensor in enumerate(task.layout.sensors) if sensor.kind == "accelerometer"]
    motion, valid = window.motion[rows], window.valid[rows, None]
    count = np.maximum(valid.sum(axis=2, keepdims=True), 1)
    deviation = (motion - motion.sum(axis=2, keepdims=True) / count) * valid
    return bool((deviation**2 / count).sum(axis=(1, 2)).max() < _LEAST_LOCOMOTION**2)
