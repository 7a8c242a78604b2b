"""Makes the two shipped bundles from whichever public datasets are to hand."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from engines.errors import KinegateError
from training.datasets.catalogue import DATASETS, Source, open_source
from training.datasets.trial import CC_BY
from training.experiment import Corpus, Experiment
from training.export import export_bundle
from training.final_fit import fit_for_export
from training.runs import load_fitted
from training.task import Kind, TaskChoice, define_task

log = logging.getLogger(__name__)

# Every dataset with a wrist, chest or ankle sensor, and its test people. They are never trained
# on, so the model card's scores are those of the very weights that ship.
TEST_PEOPLE = {
    "up-fall": (7, 8),
    "dsads": (7, 8),
    "realworld": (9, 10, 11),
    "umafall": (16, 17, 18, 19),
    "fallalld": (13, 14, 15),
    "weda-fall": (12, 13, 14, 25, 26, 27),
    "wisdm-2019-watch": (1616, 1617, 1618, 1619),
    "pamap2": (),
    "mhealth": (),
}
# Folder, task, network and epochs.
MODELS: tuple[tuple[str, Kind, str, int], ...] = (
    ("activity", "everyday", "compact", 14),
    ("falls", "falls", "impact", 20),
)


def open_pool(data: Path, *, licensed_only: bool = False) -> list[Source]:
    names = [n for n in TEST_PEOPLE if not licensed_only or DATASETS[n].licence == CC_BY]
    found = [name for name in names if (data / name).is_dir()]
    if not found:
        raise KinegateError(f"{data} has no folder named {', '.join(names)}. Unpack them there.")
    log.info("pooling %s", ", ".join(found))
    return [open_source(f"{name}={data / name}") for name in found]


def people_among(sources: Sequence[Source], numbers: dict[str, tuple[int, ...]]) -> list[str]:
    named = {f"{dataset}/{number}" for dataset, own in numbers.items() for number in own}
    return [person for source in sources for person in source.people if person in named]


def retrain(
    sources: Sequence[Source],
    held_out: Collection[str],
    out: Path,
    run: Path,
    *,
    only: str | None = None,
    epochs: int | None = None,
) -> None:
    for name, kind, network, usual_epochs in MODELS:
        if only in (None, name):
            corpus = Corpus(sources, define_task(sources, TaskChoice(kind)))
            experiment = Experiment(network, corpus, changes=[f"epochs={epochs or usual_epochs}"])
            log.info("%s: %s", name, fit_for_export(experiment, held_out, run / name))
            export_bundle(*load_fitted(run / name), out / name)
