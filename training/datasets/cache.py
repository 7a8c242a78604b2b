"""Parsed datasets on disk, so that each is parsed once."""

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engines.layout import Sensor
from engines.storage import cache_folder, write_atomically
from gateway.motion.samples import Samples
from training.datasets.trial import Dataset, Span, Trial


def cached_trials(dataset: Dataset, root: Path) -> list[Trial]:
    """The dataset's trials. They are parsed again when its files or the readers change."""
    place = f"{dataset.name}-{_digest([str(root.resolve())])}"
    files = sorted([*root.rglob("*"), *Path(__file__).parent.glob("*.py")])
    state = _digest([(f.name, (s := f.stat()).st_size, s.st_mtime_ns) for f in files])
    path = cache_folder("datasets") / f"{place}-{state}.npz"
    if path.exists():
        return _load(path)
    trials = list(dataset.read(root))
    for stale in path.parent.glob(f"{place}-*"):
        stale.unlink(missing_ok=True)
    if trials:
        _save(path, trials)
    return trials


def _digest(facts: Sequence[object]) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _save(path: Path, trials: list[Trial]) -> None:
    index = [
        vars(trial) | {"recording": [(s, len(v.times)) for s, v in trial.recording.items()]}
        for trial in trials
    ]
    streams = [samples for trial in trials for samples in trial.recording.values()]
    times, values = (np.concatenate(arrays) for arrays in zip(*streams, strict=True))
    archive = io.BytesIO()
    np.savez(archive, index=np.bytes_(json.dumps(index)), times=times, values=values)
    write_atomically(path, archive.getvalue())


def _load(path: Path) -> list[Trial]:
    with np.load(path) as archive:
        index, times, values = (
            json.loads(archive["index"].item()),
            archive["times"],
            archive["values"],
        )
    trials, end = [], 0
    for fields in index:
        recording = {}
        for sensor, count in fields["recording"]:
            start, end = end, end + count
            recording[Sensor(*sensor)] = Samples(times[start:end], values[start:end])
        spans = [Span(*span) for span in fields["spans"]]
        trials.append(Trial(**fields | {"recording": recording, "spans": spans}))
    return trials
