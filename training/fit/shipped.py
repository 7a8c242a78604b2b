"""Makes the shipped activity bundle from whichever public datasets are to hand."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from training.datasets.catalogue import Source
from training.datasets.simulator import SIMULATOR
from training.datasets.split import part_of
from training.fit.experiment import Corpus, Experiment
from training.fit.export import export_bundle
from training.fit.loop import Trainer
from training.fit.recipe import MODERN
from training.fit.runs import open_run
from training.fit.task import TaskChoice, define_task
from training.labels.label_sets import LABEL_SETS

POOL = (
    *("up-fall", "dsads", "realworld", "umafall", "fallalld", "weda-fall", "wisdm-2019-watch"),
    *("selfback", "sisfall", "har70plus", "movingreality", "daphnet"),
    *("nurses", "exam-stress", "ichi14", "pamap2", "mhealth"),
)
_NETWORK = "heading"
_RECIPE = MODERN["everyday"].changed(
    epochs=18,
    tilt_degrees=3,
    slowdown=0.15,
    frailty=0.45,
    normalise=False,
    validation=0,
    # Nearer to a day in care than equal shares are.
    shares={
        "lying": 14,
        "sitting": 17,
        "standing": 15,
        "walking": 21,
        "stairs_up": 7,
        "stairs_down": 7,
        "running": 4,
        "cycling": 3,
        "sitting_down": 2,
        "standing_up": 2,
        "on_shift": 7,
        "on_feet": 3,
        "some_stairs": 2,
    },
)
_FINISHING = _RECIPE.changed(epochs=2, start="kept", learning_rate=6e-4)


def held_out_people(sources: Sequence[Source]) -> list[str]:
    return [p for source in sources for p in source.people if part_of(p) == "test"]


def activity_corpus(sources: Sequence[Source]) -> Corpus:
    sources = [*sources, Source(SIMULATOR, list(SIMULATOR.read(Path())))]
    task = define_task(sources, TaskChoice("everyday"))
    usable = tuple(name for name, labels in LABEL_SETS.items() if set(labels) & set(task.labels))
    return Corpus(sources, replace(task, label_sets=usable))


def make_bundle(
    corpus: Corpus, held_out: Collection[str], out: Path, run: Path, epochs: int | None
) -> None:
    """First on the training people, which is the network that settings are chosen with. Then
    briefly on the validation people and the simulator too.
    """
    recipe = _RECIPE.changed(epochs=epochs or _RECIPE.epochs)
    experiment, windows = Experiment(_NETWORK, corpus, given_recipe=recipe), corpus.windows
    open_run(run, experiment.settings | {"held out people": sorted(held_out)})
    people = set(windows.people.tolist()) - set(held_out)
    first = [p for p in people if part_of(p) == "train" and not p.startswith(SIMULATOR.name)]
    trainer = experiment.fit(windows[np.isin(windows.people, first)], windows[:0], run / "first.pt")
    finishing = Trainer(trainer.network, corpus.task, _FINISHING, 1, run / "finishing.pt")
    finishing.run(windows[np.isin(windows.people, list(people))], windows[:0])
    export_bundle(trainer.network, experiment.manifest(people, {}), out)
