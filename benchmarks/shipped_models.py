"""The model card's figures: `python -m benchmarks.shipped_models DATA_FOLDER [PART ...]`.

Everything is scored on the test people, through the pipeline. Prints a line for each result.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.forest import ForestEngine
from engines.cpu import CpuEngine
from gateway.motion.samples import POSITIONS
from gateway.recognition.models import Bundles
from training import shipped
from training.datasets.catalogue import Source
from training.experiment import Corpus
from training.replay_score import Scorer
from training.task import Kind, TaskChoice, define_task

WITH_ACTIVITIES = ("dsads", "up-fall", "realworld")
WITH_FALLS = ("umafall", "up-fall", "fallalld", "weda-fall")
# Seven more fits, so each gets fewer epochs than the shipped models did.
SHORTER_FIT = 8
SUBSETS = [subset for size in (3, 2, 1) for subset in combinations(POSITIONS, size)]
SHOWN = (
    "seconds",
    "changes_per_steady_hour",
    "median_delay_s",
    "falls",
    "extra_in_fall_trials",
    "other_trials",
    "other_hours",
)


def report(
    title: str, scorer: Scorer, sources: Sequence[Source], names: Sequence[str] = ()
) -> None:
    for source in sources:
        if names and source.dataset.name not in names:
            continue
        tally = scorer.tally(source, shipped.people_among([source], shipped.TEST_PEOPLE))
        if tally.people:
            found = tally.summary()
            line: dict[str, Any] = {key: found.get(key) for key in ("macro_f1", *SHOWN)}
            line["f1"] = {
                name: round(row["f1"], 3) for name, row in found.get("classes", {}).items()
            }
            line |= {"missed": len(tally.missed_falls), "false": tally.false_falls}
            print(title, source.dataset.name, json.dumps(line), sep="\t", flush=True)


def scorer_of(bundles: Bundles) -> Scorer:
    return Scorer(bundles, [CpuEngine(bundle) for bundle in bundles])


def unseen_people(sources: Sequence[Source]) -> None:
    scorer = scorer_of(Bundles.load())
    for subset in SUBSETS:
        everyone = subset in (POSITIONS, ("wrist",), ("chest",))
        names = () if everyone else (*WITH_ACTIVITIES, "umafall")
        report("+".join(subset), replace(scorer, positions=subset), sources, names)
    report("rotated", replace(scorer, rotate=True), sources, (*WITH_ACTIVITIES, "umafall"))
    report("spliced", replace(scorer, gap_s=0.04), sources, WITH_ACTIVITIES)


def unseen_datasets(sources: Sequence[Source], model: str, names: Sequence[str]) -> None:
    for name in names:
        others, folder = (
            [s for s in sources if s.dataset.name != name],
            Path("runs", f"without-{name}"),
        )
        held_out = shipped.people_among(others, shipped.TEST_PEOPLE)
        shipped.retrain(
            others, held_out, folder / "bundles", folder, only=model, epochs=SHORTER_FIT
        )
        scorer = scorer_of(Bundles.shipped_but_for([folder / "bundles" / model]))
        report(f"{model}, unseen dataset", replace(scorer, rotate=True), sources, [name])


def forests(sources: Sequence[Source]) -> None:
    scorer, test_people = (
        scorer_of(Bundles.load()),
        shipped.people_among(sources, shipped.TEST_PEOPLE),
    )
    jobs: tuple[tuple[Kind, Sequence[str]], ...] = (
        ("everyday", WITH_ACTIVITIES),
        ("falls", WITH_FALLS),
    )
    for slot, (kind, names) in enumerate(jobs):
        corpus = Corpus(sources, define_task(sources, TaskChoice(kind)))
        train = corpus.windows[~np.isin(corpus.windows.people, test_people)]
        for without in (None, *names):
            engines = list(scorer.engines)
            engines[slot] = ForestEngine(corpus.task, train[train.datasets != without])
            title = f"forest, {kind}, unseen {'dataset' if without else 'people'}"
            report(
                title, replace(scorer, engines=engines), sources, [without] if without else names
            )
            if kind == "falls" and not without:
                wrist = replace(scorer, engines=engines, positions=("wrist",))
                report(f"{title}, wrist", wrist, sources, names)


PARTS = {
    "people": unseen_people,
    "activity-datasets": lambda sources: unseen_datasets(sources, "activity", WITH_ACTIVITIES),
    "fall-datasets": lambda sources: unseen_datasets(sources, "falls", WITH_FALLS),
    "forests": forests,
}

if __name__ == "__main__":
    pool = shipped.open_pool(Path(sys.argv[1]))
    for part in sys.argv[2:] or PARTS:
        PARTS[part](pool)
