"""Fits the two-look fall detector: one pair of scorers without each fold of people."""

import io
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from engines.errors import KinegateError
from engines.layout import Float32
from engines.storage import write_atomically
from training.falls.context_fit import fit_context_scorer
from training.falls.corpus import FallCorpus, Rows, one_hot
from training.falls.impact_fit import Scorers, fit_impact_scorers, held_out_scores
from training.falls.simulated import SIMULATED
from training.falls.thresholds import choose_thresholds
from training.fit.progress import progress_bar
from training.fit.runs import open_run
from training.networks.two_looks import ContextScorer, ImpactScorer, TwoLooks

log = logging.getLogger(__name__)

ROUNDS = 6
# For the wrist, chest and ankle. The trunk tells most about a fall.
_WEIGHTS = (1.0, 1.2, 0.8)
_AGREEMENT = 0.75
# Below this, no context makes a jolt a fall.
_RULED_OUT = -6.0


def fit_detector(corpus: FallCorpus, run: Path, rounds: int = ROUNDS) -> TwoLooks:
    real_falls = corpus.fell & (corpus.datasets != SIMULATED)
    folds = np.unique(corpus.folds[real_falls]).tolist()
    if len(folds) < 2:
        raise KinegateError("the fall detector needs the falls of several people. Add datasets.")
    data = corpus.windows.double().sum().item()
    open_run(run, {"network": "two-looks", "rounds": rounds, "data": round(data, 3)})
    impacts = _impact_scorers(corpus, folds, rounds, run / "impact-scorers.pt")
    scores = held_out_scores(impacts, corpus, np.arange(len(corpus.fell)))
    rows = np.flatnonzero(corpus.fell | (scores > _RULED_OUT))
    contexts, added = _context_scorers(corpus, folds, rows, scores[rows])
    scores[rows] += added
    thresholds = choose_thresholds(corpus, scores - corpus.penalties)
    log.info("thresholds: %s", np.round(thresholds, 2))
    # A position at which nobody fell has learned nothing, and must not outvote the others.
    weights = [w if n in corpus.positions[real_falls] else 0.01 for n, w in enumerate(_WEIGHTS)]
    return TwoLooks(list(impacts.values()), contexts, thresholds, weights, _AGREEMENT)


def _impact_scorers(corpus: FallCorpus, folds: Sequence[int], rounds: int, saved: Path) -> Scorers:
    if not saved.exists():
        with progress_bar("impact scorers", rounds, 0) as show:
            fitted = fit_impact_scorers(corpus, folds, rounds, partial(show, "mining"))
        torch.save({fold: s.state_dict() for fold, s in fitted.items()}, content := io.BytesIO())
        write_atomically(saved, content.getvalue())
    scorers = {fold: ImpactScorer().eval() for fold in folds}
    for fold, weights in torch.load(saved, weights_only=True).items():
        scorers[fold].load_state_dict(weights)
    return scorers


def _context_scorers(
    corpus: FallCorpus, folds: Sequence[int], rows: Rows, impact: Float32
) -> tuple[list[ContextScorer], Float32]:
    """Also what each row gets from the scorer that was fitted without its fold."""
    features, scorers, added = corpus.contexts(rows), [], np.zeros(len(rows), np.float32)
    for fold in folds:
        own = corpus.folds[rows] == fold
        scorers.append(fit_context_scorer(corpus, rows[~own], features[~own], impact[~own], fold))
        with torch.no_grad():
            position = one_hot(corpus.positions[rows[own]])
            added[own] = scorers[-1](features[own], position)[0].numpy()
    return scorers, added
