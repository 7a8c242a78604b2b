"""One sensor's exported files, as a recording."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engines.errors import KinegateError
from engines.layout import Float32, Float64, Kind
from gateway.motion.resample import LONGEST_BRIDGED_GAP_S
from gateway.motion.samples import Samples
from gateway.recordings.exports.export import Export
from gateway.recordings.exports.layouts import LAYOUTS
from gateway.recordings.exports.recognise import recognise
from gateway.recordings.spool import SampleCursor
from gateway.recordings.track import magnitudes
from gateway.recordings.units import has_gravity
from gateway.recordings.writer import HEADER, recording_rows

log = logging.getLogger(__name__)

APPS = sorted(
    [*(layout.app for layout in LAYOUTS), "Empatica E4", "Movesense Showcase"], key=str.lower
)
# Files that begin further apart are of two recordings.
_MOST_APART_S = 600
_RATES_AT_ONCE_S = 600
_TURN_MPS2, _SAME_LENGTH_MPS2 = 1.0, 0.03


class _Source(NamedTuple):
    export: Export
    first: Samples
    rest: Iterator[Samples]


def convert(paths: Sequence[Path], position: str) -> Iterator[str]:
    """The recording's text, in parts. A folder stands for its files."""
    files = [
        file
        for path in paths
        for file in (filter(Path.is_file, sorted(path.iterdir())) if path.is_dir() else [path])
    ]
    acceleration, rate = _choose(list(dict.fromkeys(files)), paths[0])
    start, first_time = acceleration.export.start, acceleration.first.times[0]
    date = start if isinstance(start, datetime) else None
    shift = 0.0 if start is None else (0.0 if isinstance(start, datetime) else start) - first_time
    yield HEADER
    for times, readings in _side_by_side(acceleration, rate):
        yield recording_rows(position, times + shift, readings, date)


def _choose(files: Sequence[Path], given: Path) -> tuple[_Source, _Source | None]:
    """The acceleration and the angular rate, from among all that an app exported."""
    exports = [export for export in map(recognise, files) if export]
    if not exports:
        raise KinegateError(
            f"{given}: this is not an export that kinegate knows. It reads UTF-8 text, unzipped, "
            f"from {', '.join(APPS)}. If a spreadsheet has saved it, use the file as the app "
            "wrote it."
        )
    accelerations = [s for s in _sources(exports, "accelerometer") if _with_gravity(s.first)]
    rates = _sources(exports, "gyroscope")
    if not accelerations:
        export = exports[0]
        problem = f"{export.path}: this {export.app} export holds no acceleration with gravity."
        raise KinegateError(f"{problem} {export.advice or 'Give the acceleration file.'}")
    for sources in (accelerations, rates):
        if len(sources) > 1:
            raise KinegateError(
                f"{sources[0].export.path} and {sources[1].export.path} hold the same kind of "
                "reading. Convert one sensor's files of one recording at a time."
            )
    used = accelerations + rates
    for source in used:
        _check_times(source, accelerations[0])
    if left := [file.name for file in files if all(file != s.export.path for s in used)]:
        log.info("left out, as neither acceleration with gravity nor rotation: %s", ", ".join(left))
    return accelerations[0], rates[0] if rates else None


def _sources(exports: Sequence[Export], kind: Kind) -> list[_Source]:
    opened = [(export, export.sensors[kind]()) for export in exports if kind in export.sensors]
    return [_Source(e, first, rest) for e, rest in opened if (first := next(rest, None))]


def _with_gravity(samples: Samples) -> bool:
    lengths = magnitudes(samples.values)
    if not (finite := np.isfinite(lengths)).any():
        return False
    # An app's estimate of gravity alone turns without changing its length. It shows no fall.
    turns = np.ptp(samples.values[finite], axis=0).max() > _TURN_MPS2
    is_gravity_alone = turns and np.ptp(lengths[finite]) < _SAME_LENGTH_MPS2
    return has_gravity(float(np.median(lengths[finite]))) and not is_gravity_alone


def _check_times(source: _Source, acceleration: _Source) -> None:
    path, times = source.export.path, source.first.times
    steps = np.diff(times)
    usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else np.inf
    if len(steps) > 1 and usual > LONGEST_BRIDGED_GAP_S:
        raise KinegateError(
            f"{path}: its times give fewer than 5 samples a second. If a spreadsheet has rounded "
            "them, use the file as the app wrote it."
        )
    apart = abs(times[0] - acceleration.first.times[0])
    if source.export.app != acceleration.export.app or apart > _MOST_APART_S:
        raise KinegateError(
            f"{path} does not begin with {acceleration.export.path}. "
            "Convert one sensor's files of one recording at a time."
        )


def _side_by_side(
    acceleration: _Source, rate: _Source | None
) -> Iterator[tuple[Float64, dict[Kind, Float32]]]:
    """Readings share their rows wherever they were taken together."""
    rates = SampleCursor(chain([rate.first], rate.rest) if rate else [])
    for times, values in chain([acceleration.first], acceleration.rest):
        turning = rates.take_before(np.nextafter(times[-1], np.inf))
        if np.array_equal(times, turning.times):
            yield times, {"accelerometer": values, "gyroscope": turning.values}
        else:
            yield times, {"accelerometer": values}
            yield turning.times, {"gyroscope": turning.values}
    while rates.next_time < np.inf:
        turning = rates.take_before(rates.next_time + _RATES_AT_ONCE_S)
        yield turning.times, {"gyroscope": turning.values}
