"""SmartFallMM, the wristband: clipped at 2 g. Only the young people fell."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from engines.layout import GRAVITY, Sensor
from training.datasets.trial import (
    NO_STATED_LICENCE,
    Dataset,
    Trial,
    read_each,
    recording_from_columns,
    seconds_since_first,
    whole_trial,
)

_LONGEST_GAP_S = 60
# Fallers get up before the trial ends. Clipped, that can jolt as hard as the fall did.
_GETTING_UP_S = 3.5
_LABELS = (
    *("drinking_water", "picking_up", "putting_on_a_jacket", "stepping_up", "sweeping"),
    *("washing_hands", "waving", "walking_up_and_go", "sitting_down_and_rising"),
    *("fall_backward", "fall_forward", "fall_left", "fall_right", "fall_turning"),
)


def _read_trial(path: Path) -> Iterator[Trial]:
    rows = path.read_text().split()
    times = seconds_since_first([row.split(",")[1] for row in rows])
    if not 0 <= np.diff(times).min() <= np.diff(times).max() <= _LONGEST_GAP_S:
        raise ValueError("its clock jumps")
    table = np.loadtxt(rows, delimiter=",", usecols=(3, 4, 5), ndmin=2)
    recording = recording_from_columns(
        times, table, {Sensor("wrist", "accelerometer"): (0, GRAVITY)}
    )
    person, activity = int(path.stem[1:3]), int(path.stem[4:6])
    trial = whole_trial(path.stem, str(person), recording, _LABELS[activity - 1])
    latest = max(times[-1] - _GETTING_UP_S, times[-1] / 2 + 1)
    yield replace(trial, impact_between=(0.0, float(latest)))


SMARTFALLMM = Dataset(
    name="smartfallmm",
    read=lambda root: read_each(root.rglob("accelerometer/meta_wrist/S*A*T*.csv"), _read_trial),
    credit="Texas State University, SmartFallMM",
    licence=NO_STATED_LICENCE,
    rate_hz=32,
    samples=128,
    hop=64,
)
