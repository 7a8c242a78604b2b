"""What a higher or lower threshold would find and raise, in labs and people that no fit saw.

The thresholds are checked with this, so it reads no test person.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from engines.cpu import CpuEngine
from gateway.recognition.models import Bundles
from training.evaluate.fall_score import FallScores
from training.falls.tracks import ORDINARY_LIFE, Track
from training.networks.fall_features import IMPACT, LAYOUT, RATE_HZ

# In log odds.
MARGINS = np.arange(-1.5, 1.6, 0.25)


class Fit(NamedTuple):
    """A detector, and the labs and further people that it was fitted without."""

    labs: Sequence[str]
    people: Sequence[str]
    bundles: Bundles


def show_life_margins(fits: Sequence[Fit], tracks: Sequence[Track]) -> None:
    """False alerts a day, by the second look alone: with the penalty for jolts, and without."""
    jolts, days = defaultdict(list), dict.fromkeys(ORDINARY_LIFE, 0.0)
    for fit in fits:
        engine = CpuEngine(fit.bundles.falls)
        for track in (track for track in tracks if track.person in fit.people):
            jolts[track.dataset] += _log_odds_and_penalties(engine, track)
            days[track.dataset] += track.motion.shape[2] / RATE_HZ / 86_400
    print("margin", *(f"{name}, {24 * days[name]:.0f} h" for name in days), sep="\t")
    for margin in MARGINS:
        rates = (
            f"{sum(odds - penalty > margin for odds, penalty in jolts[name]) / days[name]:.2f}"
            f" ({sum(odds > margin for odds, _ in jolts[name]) / days[name]:.2f})"
            for name in days
        )
        print(f"{margin:.2f}", *rates, sep="\t", flush=True)


def show_lab_margins(by_sensors: Mapping[str, FallScores]) -> None:
    """Falls found and other trials with a false alert, in %, from replays at a low threshold."""
    titles = (f"{name}: {len(s.falls)}, {len(s.false_alerts)}" for name, s in by_sensors.items())
    print("margin", *titles, sep="\t")
    for margin in MARGINS:
        least = float(expit(margin))
        shares = (
            f"{100 * s.found(least) / len(s.falls):.1f}, "
            f"{100 * s.false_trials(least) / len(s.false_alerts):.2f}"
            for s in by_sensors.values()
        )
        print(f"{margin:.2f}", *shares, sep="\t", flush=True)


def _log_odds_and_penalties(engine: CpuEngine, track: Track) -> Iterator[tuple[float, float]]:
    padded = np.pad(track.motion[0], ((0, 0), (IMPACT, LAYOUT.samples)))
    motion = np.zeros((1, len(LAYOUT.sensors), 3, LAYOUT.samples), np.float32)
    for at, penalty in track.wrist_penalties().items():
        motion[0, 0] = padded[:, at : at + LAYOUT.samples]
        valid = motion.any(axis=2).astype(np.float32)
        yield float(logit(engine.infer(motion, valid)[0, 1])), penalty
