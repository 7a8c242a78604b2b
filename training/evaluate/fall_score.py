"""Scores a fall detector through the code that `kinegate replay` runs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engines.engine import Engine
from engines.layout import Sensor
from gateway.config.schema import CareConfig
from gateway.core.events import Fall, ImpactThenSilence, NoMovement, PossibleFall
from gateway.motion.samples import Recording, Samples, extent
from gateway.recognition.models import Bundles
from gateway.replay.run import DecidedEvent, replay_with_care
from training.datasets.catalogue import Source
from training.datasets.trial import Trial
from training.falls.devices import Device, turned_at_random
from training.falls.surroundings import After, Before, Surroundings
from training.falls.tracks import as_worn
from training.labels.falls import SAME_IMPACT_S, impact_time
from training.networks.fall_features import RATE_HZ

_BEFORE_S, _AFTER_S = 25, 36
_BEFORE: tuple[Before, ...] = ("walking", "resting")
# Staged fallers lie still to the trial's end. Straining begins this soon after the impact instead.
_STRAINING_FROM_S = 5.0


class Condition(NamedTuple):
    positions: tuple[str, ...]
    after: After = "resting"
    device: Device | None = None
    falls_only: bool = False


@dataclass
class FallScores:
    """Confidences are those of `fall` events. An alert of another kind counts as infinity."""

    # For each fall: the confidence, or 0 if it was missed.
    falls: list[float] = field(default_factory=list)
    # For each fall that was found: how long after the impact, in seconds.
    delays_s: list[float] = field(default_factory=list)
    # For each other trial or recording: the confidence of each alert in it.
    false_alerts: list[list[float]] = field(default_factory=list)
    other_hours: float = 0.0
    possible_falls_in_others: int = 0
    # The falls that were missed, but got a `possible_fall`.
    only_possible: int = 0

    def __add__(self, other: "FallScores") -> "FallScores":
        return FallScores(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def found(self, least: float = 0.0) -> int:
        return sum(0 < confidence >= least for confidence in self.falls)

    def false_trials(self, least: float = 0.0) -> int:
        return sum(any(c >= least for c in alerts) for alerts in self.false_alerts)

    def false_count(self, least: float = 0.0) -> int:
        return sum(c >= least for alerts in self.false_alerts for c in alerts)


@dataclass(frozen=True)
class FallScorer:
    bundles: Bundles
    engines: Sequence[Engine]
    care: CareConfig = field(default_factory=CareConfig)

    def staged(
        self, source: Source, people: Collection[str], condition: Condition, clips: Surroundings
    ) -> FallScores:
        """Every trial gets a before and an after, fall or not, and is turned at random."""
        scores, random = FallScores(), np.random.default_rng(0)
        for n, (trial, worn) in enumerate(_trials(source, people, condition.positions)):
            impact = impact_time(trial)
            if impact is None and condition.falls_only:
                continue
            if impact is not None and condition.after == "straining":
                worn = {s: v.between(-np.inf, impact + _STRAINING_FROM_S) for s, v in worn.items()}
            whole = turned_at_random(_spliced(worn, clips, _BEFORE[n % 2], condition.after), random)
            events = self._replay(condition.device.record(whole) if condition.device else whole)
            if impact is None:
                _add_other(scores, events, worn)
            else:
                _add_fall(scores, events, impact)
        return scores

    def ordinary(
        self, source: Source, people: Collection[str], positions: Collection[str]
    ) -> FallScores:
        """Recordings in which nobody fell, as they are."""
        scores = FallScores()
        for trial, worn in _trials(source, people, positions):
            _add_other(scores, self._replay(worn, trial.unix_start), worn)
        return scores

    def _replay(self, recording: Recording, origin: float = 0.0) -> list[DecidedEvent]:
        pieces = {sensor: [samples] for sensor, samples in recording.items()}
        return list(replay_with_care(pieces, origin, self.bundles, self.engines, self.care))


def _trials(
    source: Source, people: Collection[str], positions: Collection[str]
) -> Iterator[tuple[Trial, Recording]]:
    """Those that have all the positions, each with the recording of only those."""
    for trial in filter(None, (as_worn(t) for t in source.trials if source.person(t) in people)):
        worn = {s: samples for s, samples in trial.recording.items() if s.position in positions}
        if {sensor.position for sensor in worn} == set(positions):
            yield trial, worn


def _spliced(recording: Recording, clips: Surroundings, before: Before, after: After) -> Recording:
    """The clips hold no rotation, so a gyroscope has only the trial's own samples."""
    spliced = dict(recording)
    lead, tail = np.arange(-_BEFORE_S * RATE_HZ, 0), np.arange(1, _AFTER_S * RATE_HZ)
    for (position, kind), (times, values) in recording.items():
        if kind == "accelerometer":
            parts = (
                clips.before(values.T, position, before, len(lead)).T,
                values,
                clips.after(values.T, position, after, len(tail)).T,
            )
            all_times = np.r_[times[0] + lead / RATE_HZ, times, times[-1] + tail / RATE_HZ]
            spliced[Sensor(position, kind)] = Samples(all_times, np.concatenate(parts))
    return spliced


def _add_fall(scores: FallScores, events: list[DecidedEvent], impact: float) -> None:
    for event, decided in events:
        if isinstance(event, Fall) and abs(event.time - impact) <= SAME_IMPACT_S:
            scores.falls.append(event.confidence)
            scores.delays_s.append(decided - event.time)
            return
    scores.falls.append(0.0)
    possible = (event.time for event, _ in events if isinstance(event, PossibleFall))
    scores.only_possible += any(abs(time - impact) <= SAME_IMPACT_S for time in possible)


def _add_other(scores: FallScores, events: list[DecidedEvent], recording: Recording) -> None:
    alerts = [e for e, _ in events if isinstance(e, Fall | ImpactThenSilence | NoMovement)]
    scores.false_alerts.append([e.confidence if isinstance(e, Fall) else np.inf for e in alerts])
    scores.other_hours += float(np.ptp(extent(recording))) / 3600
    scores.possible_falls_in_others += sum(isinstance(e, PossibleFall) for e, _ in events)
