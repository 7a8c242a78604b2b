"""Each position's threshold, from the scores of people whom the scorer was not fitted on."""

import math
from collections.abc import Collection

import numpy as np

from engines.layout import Float32
from gateway.motion.samples import POSITIONS
from training.falls.corpus import FallCorpus
from training.falls.tracks import DAYS, NIGHTS
from training.networks.fall_features import RATE_HZ

# What one scorer may raise. Their mean, which ships, raises fewer.
_FALSE_A_DAY = 1.0
# For the wrist, chest and ankle. In a lab that was left out, the first two stay within 1 %.
_FALSE_SHARES_OF_TRIALS = (0.012, 0.006, 0.006)
_TAIL = 25


def choose_thresholds(corpus: FallCorpus, scores: Float32) -> list[float]:
    """The lowest that keep to the limits: by day, by night and on staged trials."""
    labs = {track.dataset for track in corpus.tracks if track.fell_at is not None}
    thresholds = []
    for n, position in enumerate(POSITIONS):
        here = corpus.positions == n
        highest = np.full(len(corpus.tracks), -np.inf, np.float32)
        np.maximum.at(highest, corpus.track_numbers[here], scores[here])
        others = [
            track.dataset in labs
            and position in track.positions
            and not (track.fell_at or track.copy)
            for track in corpus.tracks
        ]
        in_labs = level_exceeded(highest[others], _FALSE_SHARES_OF_TRIALS[n] * sum(others))
        in_life = (
            level_exceeded(scores[here & np.isin(corpus.datasets, kind)], _allowed(corpus, kind))
            for kind in (DAYS, NIGHTS)
        )
        thresholds.append(max(in_labs, *in_life))
    return thresholds


def _allowed(corpus: FallCorpus, datasets: Collection[str]) -> float:
    samples = sum(track.motion.shape[2] for track in corpus.tracks if track.dataset in datasets)
    return _FALSE_A_DAY * samples / RATE_HZ / 86_400


def level_exceeded(scores: Float32, times: float) -> float:
    """The level that so many scores exceed. An exponential tail is steadier than the top few."""
    top = np.sort(scores[np.isfinite(scores)])[-_TAIL - 1 :]
    if len(top) <= _TAIL:
        return float(top.max(initial=0))
    return float(top[0] + (top[1:] - top[0]).mean() * math.log(_TAIL / times))
