"""What is to be learned: which sensors, window and labels, from which datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from engines.errors import KinegateError
from engines.layout import Layout, sensors_at
from gateway.motion.samples import POSITIONS
from gateway.recognition.labels import ACTIVITIES
from gateway.suggest import suggestion
from training.datasets.catalogue import Source
from training.datasets.trial import Dataset

_EVERYDAY_RATE_HZ, _EVERYDAY_SAMPLES, _EVERYDAY_HOP = 25, 80, 40
_MOST_LABELS = 120


class TaskChoice(NamedTuple):
    """The user's wishes. What is left out follows from the datasets."""

    kind: Literal["native", "everyday"] | None = None
    positions: tuple[str, ...] = ()
    samples: int | None = None
    hop: int | None = None


@dataclass(frozen=True)
class Task:
    """Either one dataset as its authors meant it, or the daemon's everyday activities.

    The everyday task pools datasets in the upright frame, and must work with any sensors missing.
    """

    layout: Layout
    labels: tuple[str, ...]
    hop: int
    everyday: bool

    def label_of(self, dataset: Dataset, label: str) -> str | None:
        return dataset.activity(label) if self.everyday else label


def define_task(sources: Sequence[Source], choice: TaskChoice) -> Task:
    everyday = choice.kind == "everyday" or (choice.kind is None and len(sources) > 1)
    if len(sources) > 1 and not everyday:
        raise KinegateError("datasets have different labels of their own: use --task everyday.")
    found = {
        (source.dataset.activity(span.label) if everyday else span.label)
        for source in sources
        for trial in source.trials
        for span in trial.spans
    }
    if everyday:
        sensors = sensors_at(POSITIONS)
        labels = tuple(label for label in ACTIVITIES if label in found)
        rate_hz, samples, hop = float(_EVERYDAY_RATE_HZ), _EVERYDAY_SAMPLES, _EVERYDAY_HOP
    else:
        dataset, trials = sources[0]
        sensors = tuple(dict.fromkeys(sensor for trial in trials for sensor in trial.recording))
        labels = tuple(sorted(label for label in found if label))
        rate_hz, samples, hop = dataset.rate_hz, dataset.samples, dataset.hop
    if not 2 <= len(labels) <= _MOST_LABELS:
        raise KinegateError(
            f"the data has {len(labels)} usable labels; 2 to {_MOST_LABELS} are needed."
        )
    layout = Layout(
        sensors=sensors,
        rate_hz=rate_hz,
        samples=choice.samples or samples,
        frame="upright" if everyday else "sensor",
    )
    hop = min(choice.hop or hop, layout.samples)
    return Task(_only(choice.positions, layout), labels, hop, everyday)


def _only(positions: Sequence[str], layout: Layout) -> Layout:
    for position in positions:
        if position not in layout.positions:
            hint = suggestion(position, layout.positions)
            raise KinegateError(f"the data has no position {position!r}. {hint}")
    sensors = tuple(s for s in layout.sensors if s.position in (positions or layout.positions))
    return layout.model_copy(update={"sensors": sensors})
