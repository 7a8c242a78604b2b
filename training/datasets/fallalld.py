"""FallAllD: 20 s records from the neck or the wrist. The two are not reliably in step."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from engines.layout import GRAVITY, KINDS, Sensor
from gateway.motion.samples import Recording
from training.datasets.trial import (
    CC_BY,
    Dataset,
    Trial,
    read_each,
    recording_from_columns,
    whole_trial,
)

_POSITIONS = {"D1": "chest", "D2": "wrist"}
_RECORD_S = 20
_FILES = (("A", 0.000244 * GRAVITY), ("G", 0.07))
_FIRST_FALL = 101
# Records are centred on the fall. The run before it and getting up after it can jolt harder.
_IMPACT_S = (8.5, 11.0)
_LABELS = {
    20: "walking",
    22: "walking",
    24: "running",
    25: "running",
    30: "stairs_up",
    33: "stairs_down",
}


def _read_record(path: Path) -> Iterator[Trial]:
    name = path.stem.removesuffix("_A")
    person, device, activity, _ = name.split("_")
    recording: Recording = {}
    for kind, (letter, scale) in zip(KINDS, _FILES, strict=True):
        table = np.loadtxt(path.with_stem(f"{name}_{letter}"), delimiter=",", ndmin=2)
        times = np.arange(len(table)) * _RECORD_S / len(table)
        recording |= recording_from_columns(
            times, table, {Sensor(_POSITIONS[device], kind): (0, scale)}
        )
    code = int(activity[1:])
    label = _LABELS.get(code, f"{'fall' if code >= _FIRST_FALL else 'movement'}_{code}")
    trial = whole_trial(name, str(int(person[1:])), recording, label)
    yield replace(trial, impact_between=_IMPACT_S)


FALLALLD = Dataset(
    name="fallalld",
    read=lambda root: read_each(root.rglob("S*_D[12]_A*_T*_A.dat"), _read_record),
    credit="Saleh et al. 2021",
    licence=CC_BY,
    rate_hz=50,
    samples=256,
    hop=128,
)
