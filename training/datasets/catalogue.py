"""Every dataset that can be read, by the name given to `--dataset NAME=PATH`."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from engines.bundle import TrainingSet
from engines.errors import KinegateError
from gateway.core.suggest import suggestion
from training.datasets.cache import cached_trials
from training.datasets.daphnet import DAPHNET
from training.datasets.dsads import DSADS
from training.datasets.empatica import EXAM_STRESS, NURSES
from training.datasets.fallalld import FALLALLD
from training.datasets.hand_gestures import HAND_GESTURES
from training.datasets.har70plus import HAR70PLUS
from training.datasets.ichi14 import ICHI14
from training.datasets.mhealth import MHEALTH
from training.datasets.movingreality import MOVINGREALITY
from training.datasets.opportunity import OPPORTUNITY
from training.datasets.own import OWN
from training.datasets.pamap2 import PAMAP2
from training.datasets.realworld import REALWORLD
from training.datasets.selfback import SELFBACK
from training.datasets.sisfall import SISFALL
from training.datasets.smartfallmm import SMARTFALLMM
from training.datasets.trial import OPEN_LICENCES, Dataset, Trial
from training.datasets.uci import HAPT, UCI_HAR
from training.datasets.umafall import UMAFALL
from training.datasets.up_fall import UP_FALL
from training.datasets.weda_fall import WEDA_FALL
from training.datasets.wisdm import WISDM
from training.datasets.wisdm_watch import WISDM_WATCH

log = logging.getLogger(__name__)

DATASETS = {
    dataset.name: dataset
    for dataset in (
        DAPHNET,
        DSADS,
        EXAM_STRESS,
        FALLALLD,
        HAND_GESTURES,
        HAPT,
        HAR70PLUS,
        ICHI14,
        MHEALTH,
        MOVINGREALITY,
        NURSES,
        OPPORTUNITY,
        OWN,
        PAMAP2,
        REALWORLD,
        SELFBACK,
        SISFALL,
        SMARTFALLMM,
        UCI_HAR,
        UMAFALL,
        UP_FALL,
        WEDA_FALL,
        WISDM,
        WISDM_WATCH,
    )
}


class Source(NamedTuple):
    dataset: Dataset
    trials: list[Trial]

    def person(self, trial: Trial) -> str:
        """A name for the trial's person that no other dataset shares."""
        return f"{self.dataset.name}/{trial.person}"

    @property
    def people(self) -> list[str]:
        return sorted({self.person(trial) for trial in self.trials})

    def as_training_set(self, people: Collection[str]) -> TrainingSet:
        """The dataset as a manifest names it, with those of `people` who are its own."""
        data, own = self.dataset, tuple(person for person in self.people if person in people)
        return TrainingSet(name=data.name, credit=data.credit, licence=data.licence, people=own)


def open_source(argument: str) -> Source:
    name, _, folder = argument.partition("=")
    if name not in DATASETS:
        raise KinegateError(f"unknown dataset {name!r}. {suggestion(name, DATASETS)}")
    root = Path(folder).expanduser()
    if not folder or not root.is_dir():
        raise KinegateError(f"{folder!r} is not a folder. Use --dataset {name}=FOLDER.")
    dataset = DATASETS[name]
    trials = cached_trials(dataset, root) if dataset.cached else list(dataset.read(root))
    if not trials:
        raise KinegateError(f"{root} holds no {name} recordings. Name the unpacked download.")
    return Source(dataset, trials)


def open_pool(data: Path, pool: Sequence[str], *, licensed_only: bool = False) -> Iterator[Source]:
    """Those of `pool` that have a folder in `data`. One at a time, since they are large."""
    names = [n for n in pool if not licensed_only or DATASETS[n].licence in OPEN_LICENCES]
    found = [name for name in names if (data / name).is_dir()]
    if not found:
        raise KinegateError(f"{data} has no folder named {', '.join(names)}. Unpack them there.")
    log.info("pooling %s", ", ".join(found))
    return (open_source(f"{name}={data / name}") for name in found)


def check_people(sources: Sequence[Source], names: Iterable[str]) -> None:
    people = [person for source in sources for person in source.people]
    for name in names:
        if name not in people:
            raise KinegateError(f"the data has no person {name!r}. {suggestion(name, people)}")
