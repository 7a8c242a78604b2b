"""Reads the recording format: CSV, one row per sample of one position."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.errors import KinegateError
from engines.layout import GRAVITY, Float64, Kind, Sensor
from gateway.motion.csv_table import NUMBER, TEXT, TIME, Table
from gateway.motion.resample import LONGEST_BRIDGED_GAP_S
from gateway.motion.samples import LARGEST_READING, POSITIONS, Recording, Samples
from gateway.suggest import suggestion

log = logging.getLogger(__name__)

COLUMNS: dict[Kind, tuple[str, ...]] = {
    "accelerometer": ("ax", "ay", "az"),
    "gyroscope": ("gx", "gy", "gz"),
}
_LATEST_TIME_S = 1e10
# Rows a little out of order are sorted. A longer step back is a second recording pasted on.
_LONGEST_STEP_BACK_S = 1.0
_FEWEST_SAMPLES_TO_JUDGE = 50
# Above any wearer in g, and below a sensor that reads a quarter as it changes its range.
_LEAST_TYPICAL = 2.3


class RecordingFile(NamedTuple):
    """Times in `recording` count from `origin`, the earliest time in the file."""

    recording: Recording
    origin: float


def read_recording(path: Path, positions: Collection[str] | None = POSITIONS) -> RecordingFile:
    """With `positions` as None, any name is a position."""
    numbers = {name: NUMBER for names in COLUMNS.values() for name in names}
    table = Table(path, {"time": TIME, "position": TEXT, **numbers}, COLUMNS["gyroscope"])
    times = table.seconds("time")
    readings = {k: np.stack([table.numbers(n) for n in names], 1) for k, names in COLUMNS.items()}
    sound = {kind: _sound_rows(table, kind, values) for kind, values in readings.items()}
    used = sound["accelerometer"] | sound["gyroscope"]
    if not used.any():
        raise KinegateError(f"{path}: no row holds a whole reading.")
    rows_by_position = _rows_by_position(table, used, positions)
    for position, rows in rows_by_position.items():
        # A gyroscope's rows may lag its accelerometer's by seconds.
        for has_reading in sound.values():
            _check_times(table, position, times, rows[has_reading[rows]])
    if (wrong := used & (np.abs(times) > _LATEST_TIME_S)).any():
        raise table.error(int(wrong.argmax()), "the time is too large to be in seconds.")
    origin = float(times[used].min())
    recording = {}
    for position, rows in rows_by_position.items():
        rows = rows[times[rows].argsort(kind="stable")]
        for kind, values in readings.items():
            own = rows[sound[kind][rows]]
            # A gyroscope that only ever reads zero stands for one that is not there.
            if (chosen := values[own]).any():
                recording[Sensor(position, kind)] = Samples((times[own] - origin).round(6), chosen)
        _check_units(path, position, recording)
    if not recording:
        raise KinegateError(f"{path}: every reading is zero.")
    return RecordingFile(recording, origin)


def _sound_rows(table: Table, kind: Kind, values: NDArray[Any]) -> NDArray[np.bool_]:
    x, y, z = values.T
    sound: NDArray[np.bool_] = np.maximum(np.maximum(abs(x), abs(y)), abs(z)) <= LARGEST_READING
    damaged = ~(sound | (np.isnan(x) & np.isnan(y) & np.isnan(z)))
    if damaged.any():
        problem = f"left out {damaged.sum()} incomplete or impossible {kind} readings from here on"
        log.warning("%s", table.error(int(damaged.argmax()), problem))
    return sound


def _rows_by_position(
    table: Table, used: NDArray[np.bool_], known: Collection[str] | None
) -> dict[str, NDArray[np.intp]]:
    texts, codes = table.texts("position")
    names = [text.lower() for text in texts]
    found = {}
    for name in dict.fromkeys(names):
        rows = np.flatnonzero(used & np.array([other == name for other in names])[codes])
        if len(rows) and (not name or (known and name not in known)):
            hint = suggestion(name, known or POSITIONS)
            raise table.error(int(rows[0]), f"unknown position {name[:60]!r}. {hint}")
        if len(rows):
            found[name] = rows
    return found


def _check_times(table: Table, position: str, times: Float64, rows: NDArray[np.intp]) -> None:
    own = times[rows]
    if (wrong := ~np.isfinite(own)).any():
        raise table.error(int(rows[wrong.argmax()]), "the time is missing.")
    if (wrong := own < np.maximum.accumulate(own) - _LONGEST_STEP_BACK_S).any():
        problem = f"time runs backwards for the {position}. Sort the rows, or split the file here."
        raise table.error(int(rows[wrong.argmax()]), problem)
    steps = np.diff(own)
    forward = steps[steps > 0]
    step = float(np.median(forward)) if len(forward) else np.inf
    if len(rows) > 2 and step > LONGEST_BRIDGED_GAP_S:
        apart = f"are {step:g} apart" if len(forward) else "never change"
        raise table.error(
            int(rows[1]),
            f"the {position}'s times {apart}. Write seconds with their fractions, not "
            "milliseconds; at least 5 samples a second are needed.",
        )


def _check_units(path: Path, position: str, recording: Recording) -> None:
    acceleration, rate = (recording.get(Sensor(position, kind)) for kind in COLUMNS)
    if acceleration is None:
        return
    size = np.sqrt(np.einsum("na,na->n", acceleration.values, acceleration.values))
    typical = float(np.median(size))
    if len(size) >= _FEWEST_SAMPLES_TO_JUDGE and not _LEAST_TYPICAL < typical < 5 * GRAVITY:
        hint = " If it is in g, multiply it by 9.81." if 0.7 < typical < _LEAST_TYPICAL else ""
        raise KinegateError(
            f"{path}: the {position}'s acceleration is typically {typical:.3g}, but must be in "
            f"m/s² with gravity, about 9.8 at rest.{hint}"
        )
    shaken = acceleration.times[np.abs(size - GRAVITY) > 3]
    if rate is not None and len(shaken) >= _FEWEST_SAMPLES_TO_JUDGE:
        meanwhile = rate.values[rate.times.searchsorted(shaken).clip(max=len(rate.times) - 1)]
        if np.abs(meanwhile).max() < 15 and np.abs(rate.values).max() < 35:
            raise KinegateError(
                f"{path}: the {position} moves briskly but hardly turns, so its angular rate "
                "seems to be in rad/s. Multiply it by 57.296 for °/s, or leave it empty."
            )
