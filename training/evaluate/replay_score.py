"""Scores models by their events: whole recordings go through the daemon's pipeline."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from engines.engine import Engine
from engines.errors import KinegateError
from gateway.core.events import ActivityChanged
from gateway.core.labels import ACTIVITIES, FALL, WALKING
from gateway.motion.samples import POSITIONS, extent
from gateway.recognition.models import Bundles
from gateway.recognition.replay import replay
from training.datasets.catalogue import Source, check_people
from training.datasets.trial import Span, Trial, join_trials
from training.falls.devices import turned_at_random
from training.fit.metrics import score
from training.labels.everyday import with_stand_ins
from training.labels.falls import SAME_IMPACT_S, impact_time

_UNSCORED_START_S = 5.0


@dataclass
class ScoreCounts:
    people: list[str] = field(default_factory=list)
    # True and reported activity, for each scored second.
    seconds: list[tuple[int, int]] = field(default_factory=list)
    changes_while_steady: int = 0
    delays_s: list[float] = field(default_factory=list)
    falls: int = 0
    missed_falls: list[str] = field(default_factory=list)
    extra_in_fall_trials: int = 0
    other_trials: int = 0
    other_hours: float = 0.0
    false_falls: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        falls = {k: v for k, v in vars(self).items() if "fall" in k or k.startswith("other")}
        if not self.seconds:
            return {"people": self.people, **falls}
        truth, reported = np.array(self.seconds).T
        return {
            "people": self.people,
            "seconds": len(truth),
            **score(truth, reported, ACTIVITIES)._asdict(),
            "changes_per_steady_hour": 3600 * self.changes_while_steady / len(truth),
            "median_delay_s": float(np.median(self.delays_s)) if self.delays_s else None,
            **falls,
        }


@dataclass(frozen=True)
class Scorer:
    bundles: Bundles
    engines: Sequence[Engine]
    positions: Collection[str] = POSITIONS
    rotate: bool = False
    gap_s: float = 10.0

    def score(self, sources: Sequence[Source], people: Collection[str] = ()) -> dict[str, Any]:
        """For each dataset: the given people, or else all that neither model was trained on."""
        check_people(sources, people)
        seen = {p for b in self.bundles for data in b.manifest.training_data for p in data.people}
        results = {}
        for source in sources:
            chosen = [p for p in source.people if (p in people if people else p not in seen)]
            counts = self.count(source, chosen)
            if not counts.people:
                raise KinegateError(
                    f"{source.dataset.name} has nobody to score with these positions. "
                    "Name people with --people, or other --positions."
                )
            results[source.dataset.name] = counts.summary()
        return results

    def count(self, source: Source, people: Collection[str]) -> ScoreCounts:
        counts = ScoreCounts()
        for person in people:
            trials = [w for t in source.trials if source.person(t) == person for w in self._worn(t)]
            if trials:
                counts.people.append(person)
                self._replay_person(counts, source, _replay_order(trials))
        return counts

    def _worn(self, trial: Trial) -> Iterator[Trial]:
        sensors = with_stand_ins(trial).recording.items()
        recording = {s: v for s, v in sensors if s.position in self.positions}
        if recording:
            # The impact is found with every sensor, whichever are worn.
            impact = impact_time(trial)
            marks = [] if impact is None else [Span(impact, impact, _IMPACT)]
            whole = Span(*extent(recording), _TRIAL)
            yield replace(trial, recording=recording, spans=[whole, *trial.spans, *marks])

    def _replay_person(self, counts: ScoreCounts, source: Source, trials: list[Trial]) -> None:
        recording, spans = join_trials(trials, self.gap_s)
        if self.rotate:
            recording = turned_at_random(recording, np.random.default_rng(len(counts.people)))
        events = list(replay(recording, self.bundles, self.engines))
        labelled = [s._replace(label=a) for s in spans if (a := source.dataset.activity(s.label))]
        _add_activities(counts, labelled, [e for e in events if isinstance(e, ActivityChanged)])
        _add_falls(
            counts, trials, spans, np.array([e.time for e in events if e.event_type == FALL])
        )


_TRIAL, _IMPACT = "(trial)", "(impact)"


def _replay_order(trials: list[Trial]) -> list[Trial]:
    """The longest walk first, which gives the vertical. Then a fixed shuffle, so labels change."""
    trials = [trials[n] for n in np.random.default_rng(0).permutation(len(trials))]
    walks: dict[str, Trial] = {}
    for trial in sorted(
        trials, key=lambda t: sum(s.end - s.start for s in t.spans if s.label == WALKING)
    ):
        walks |= dict.fromkeys((sensor.position for sensor in trial.recording), trial)
    first = {trial.name for trial in walks.values()}
    return sorted(trials, key=lambda trial: trial.name not in first)


def _add_activities(counts: ScoreCounts, spans: list[Span], events: list[ActivityChanged]) -> None:
    """Each second of a labelled span, after its first five, against the latest activity event."""
    index = {label: i for i, label in enumerate(ACTIVITIES)}
    said = [-1, *(index.get(event.activity, -1) for event in events)]
    times = [event.time for event in events]
    for start, end, label in spans:
        latest = np.searchsorted(times, np.arange(start + _UNSCORED_START_S, end), "right")
        if not len(latest):
            continue
        counts.seconds += [(index[label], said[n]) for n in latest]
        counts.changes_while_steady += int(latest[-1] - latest[0])
        first = int(np.searchsorted(times, start, "right"))
        if said[first] != index[label]:
            right = (times[n] for n in range(first, latest[-1]) if said[n + 1] == index[label])
            counts.delays_s.append(next(right, end) - start)


def _add_falls(counts: ScoreCounts, trials: list[Trial], spans: list[Span], reported: Any) -> None:
    impacts = iter(span.start for span in spans if span.label == _IMPACT)
    for trial, (start, end, _) in zip(trials, (s for s in spans if s.label == _TRIAL), strict=True):
        during = reported[(reported >= start) & (reported <= end)]
        if trial.spans[-1].label == _IMPACT:
            found = bool((abs(during - next(impacts)) <= SAME_IMPACT_S).any())
            counts.falls += 1
            counts.missed_falls += [trial.name] * (not found)
            counts.extra_in_fall_trials += len(during) - found
        else:
            counts.other_trials += 1
            counts.other_hours += (end - start) / 3600
            counts.false_falls += [trial.name] * len(during)
