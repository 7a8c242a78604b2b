"""Fits the one network that is to be exported."""

from collections.abc import Collection
from pathlib import Path

from training.datasets.catalogue import check_people
from training.experiment import Experiment
from training.fitting import predict
from training.metrics import score
from training.networks.catalogue import build_network
from training.protocols import holding_out
from training.runs import open_run, save_fitted


def fit_for_export(
    experiment: Experiment, held_out: Collection[str], run: Path
) -> dict[str, float]:
    """Returns window scores on the validation people and on the held-out ones."""
    corpus = experiment.corpus
    build_network(experiment.network, corpus.task.layout, len(corpus.task.labels))
    check_people(corpus.sources, held_out)
    open_run(run, experiment.settings | {"held out people": sorted(held_out)})
    windows = corpus.windows
    fold = holding_out(windows, held_out)
    train, validation = fold.split_validation(experiment.recipe.validation, experiment.seed)
    network = experiment.fit(windows[train], windows[validation], run / "checkpoint.pt").network
    scores = {}
    for name, part in (("validation", windows[validation]), ("held_out", windows[fold.test])):
        if len(part):
            result = score(part.labels, predict(network, part).argmax(1), corpus.task.labels)
            scores[f"{name}_window_accuracy"] = round(result.accuracy, 4)
            scores[f"{name}_window_macro_f1"] = round(result.macro_f1, 4)
    save_fitted(run, network, experiment.manifest(set(windows.people[fold.train]), scores))
    return scores
