"""The trial and dataset types, and helpers that the readers share."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.layout import Float64, Sensor
from gateway.core.labels import ACTIVITIES
from gateway.motion.samples import Recording, Samples, extent

log = logging.getLogger(__name__)

DEGREES_PER_RADIAN = 180 / np.pi
NO_STATED_LICENCE = "none stated"
ASKS_FOR_CITATION = "none stated; asks for citation"
UNCHECKED_LICENCE = "not checked; see the publisher"
# "None of these". Data with this label is labelled throughout, and scored sample by sample.
NULL = "null"
CC_BY = "CC BY 4.0, as quoted by third parties"
CC0 = "CC0, as quoted by third parties"
OPEN_LICENCES = (CC_BY, CC0, "ODC-By", "MIT")


class Span(NamedTuple):
    start: float
    end: float
    label: str


@dataclass(frozen=True)
class Trial:
    """One continuous recording of one person, in m/s² and °/s."""

    name: str
    person: str
    recording: Recording
    spans: Sequence[Span]
    official_test: bool = False
    # When it began by the wearer's clock, where the time of day is known.
    unix_start: float = 0.0
    # From when to when a fall may have its impact, where the protocol says more than its span.
    impact_between: Sequence[float] = ()


@dataclass(frozen=True)
class Dataset:
    """How to read a dataset, and the window that it is usually cut into."""

    name: str
    read: Callable[[Path], Iterable[Trial]]
    credit: str
    licence: str
    rate_hz: float
    samples: int
    hop: int
    # Its own labels that are one of the daemon's activities under another name.
    synonyms: Mapping[str, str] = field(default_factory=dict)
    cached: bool = True

    def activity(self, label: str) -> str | None:
        return label if label in ACTIVITIES else self.synonyms.get(label)


def seconds_since_first(stamps: Sequence[str] | NDArray[Any]) -> Float64:
    """From ISO dates and times."""
    moments = np.array(stamps, "datetime64[us]")
    seconds: Float64 = (moments - moments[0]) / np.timedelta64(1, "s")
    return seconds


def recording_from_columns(
    times: Float64, table: NDArray[Any], columns: Mapping[Sensor, tuple[int, float]]
) -> Recording:
    """Each sensor from its first column in the table and its scale to m/s² or °/s."""
    return {
        sensor: Samples(times, (table[:, first : first + 3] * scale).astype(np.float32))
        for sensor, (first, scale) in columns.items()
    }


def imu_columns(
    position: str, first: int, acceleration_scale: float, rate_scale: float
) -> dict[Sensor, tuple[int, float]]:
    """Three accelerometer columns followed by three gyroscope columns."""
    return {
        Sensor(position, "accelerometer"): (first, acceleration_scale),
        Sensor(position, "gyroscope"): (first + 3, rate_scale),
    }


def whole_trial(name: str, person: str, recording: Recording, label: str) -> Trial:
    return Trial(name, person, recording, [Span(*extent(recording), label)])


def runs(codes: NDArray[Any]) -> list[slice]:
    """The slices over which the code stays the same."""
    edges = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def spans_from_codes(times: Float64, codes: NDArray[Any], labels: Mapping[int, str]) -> list[Span]:
    """Spans from a code on every sample. Codes without a label are left unlabelled."""
    return [
        Span(float(times[run.start]), float(times[min(run.stop, len(times) - 1)]), labels[code])
        for run in runs(codes)
        if (code := int(codes[run.start])) in labels
    ]


def read_each(paths: Iterable[Path], read: Callable[[Path], Iterable[Trial]]) -> Iterator[Trial]:
    """Read the files in order. One that is damaged is refused by name, and the rest go on."""
    for path in sorted(paths):
        try:
            yield from list(read(path))
        except (ValueError, IndexError, KeyError, FileNotFoundError) as error:
            log.warning("left out %s: %s", path, error)


def join_trials(trials: Sequence[Trial], gap_s: float) -> tuple[Recording, list[Span]]:
    """The trials one after another on one clock."""
    parts: dict[Sensor, list[Samples]] = defaultdict(list)
    spans, clock = [], 0.0
    for trial in trials:
        start, end = extent(trial.recording)
        shift = clock - start
        for sensor, (times, values) in trial.recording.items():
            parts[sensor].append(Samples(times + shift, values))
        spans += [Span(span.start + shift, span.end + shift, span.label) for span in trial.spans]
        clock = end + shift + gap_s
    joined = {
        s: Samples(*map(np.concatenate, zip(*part, strict=True))) for s, part in parts.items()
    }
    return joined, spans
