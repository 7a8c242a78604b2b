"""Everything that the fall detector is fitted on, and the folds that its people are dealt into."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from engines.layout import GRAVITY
from gateway.motion.samples import POSITIONS
from training.datasets.split import part_of
from training.falls.augment import SPAN, mask_of
from training.falls.examples import labelled_jolts, window_around
from training.falls.simulated import arm_swings, handled_sensors, stick_figure_days
from training.falls.surroundings import Surroundings
from training.falls.tracks import ORDINARY_LIFE, Track
from training.networks.fall_features import IMPACT, LAYOUT, RATE_HZ, context_features

FOLDS = 4
Rows = NDArray[np.intp]

_TRACKS_FOR_EACH_DROP, _TRACKS_FOR_EACH_SWING = 20, 8
_STICK_FIGURE_DAYS, _TRACKS_FOR_EACH_DAY = 48, 100
_CONTEXT_SPAN = (IMPACT, LAYOUT.samples - IMPACT)
# A trial is cut at random within these limits, so that no lab's timing is learned.
_OWN_S = ((3.4, 3.1), (10.0, 12.0))
_AT_ONCE = 500


class FallCorpus:
    """Each array has a row for each jolt of each sensor."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self._random = random = np.random.default_rng(0)
        self._clips = Surroundings(tracks, random)
        dropped = handled_sensors(len(tracks) // _TRACKS_FOR_EACH_DROP, self._clips, random)
        days = stick_figure_days(min(_STICK_FIGURE_DAYS, len(tracks) // _TRACKS_FOR_EACH_DAY))
        swings = arm_swings(len(tracks) // _TRACKS_FOR_EACH_SWING, random)
        self.tracks = [*tracks, *dropped, *days, *swings]
        numbered = [(n, e) for n, track in enumerate(self.tracks) for e in labelled_jolts(track)]
        self._examples = examples = [example for _, example in numbered]
        self.track_numbers = np.array([n for n, _ in numbered])
        self.fell = np.array([example.fell for example in examples])
        self.positions = np.array([POSITIONS.index(example.position) for example in examples])
        self.datasets = np.array([example.track.dataset for example in examples])
        self.from_life = np.isin(self.datasets, ORDINARY_LIFE)
        in_life = {
            n: t.wrist_penalties() for n, t in enumerate(tracks) if t.dataset in ORDINARY_LIFE
        }
        # Infinite for a jolt that is too weak to be judged.
        self.penalties = np.array(
            [in_life[n].get(e.at, np.inf) if n in in_life else 0 for n, e in numbered], np.float32
        )
        folds = _deal({track.person for track in self.tracks})
        self.folds = np.array([folds[example.track.person] for example in examples])
        windows = [window_around(example, SPAN, self._clips, random) for example in examples]
        self.windows = torch.from_numpy(np.array(windows, np.float16)) / GRAVITY

    def contexts(self, rows: Rows) -> Tensor:
        """The context features. Staged trials get a new before and after at each call."""
        features = []
        for part in np.array_split(rows, len(rows) // _AT_ONCE + 1):
            in_g = torch.from_numpy(np.array([self._long_window(row) for row in part])) / GRAVITY
            features.append(context_features(in_g, mask_of(in_g)))
        return torch.cat(features)

    def _long_window(self, row: int) -> NDArray[Any]:
        before, after = (self._random.uniform(*_OWN_S) * RATE_HZ).astype(int).tolist()
        own = None if self.from_life[row] else (before, after)
        return window_around(self._examples[row], _CONTEXT_SPAN, self._clips, self._random, own)


def one_hot(positions: NDArray[Any]) -> Tensor:
    return functional.one_hot(torch.from_numpy(positions), len(POSITIONS)).float()


def _deal(people: set[str]) -> dict[str, int]:
    """The validation people are fold 0. Sorting spreads each dataset over the other folds."""
    others = sorted(person for person in people if part_of(person) != "validation")
    return dict.fromkeys(people, 0) | {p: 1 + n % (FOLDS - 1) for n, p in enumerate(others)}
