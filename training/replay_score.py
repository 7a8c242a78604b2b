"""Scores a bundle as a subscriber sees it: whole recordings through the daemon's pipeline."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from engines.bundle import Bundle
from engines.cpu import CpuEngine
from engines.errors import KinegateError
from gateway.recognition.labels import ACTIVITIES, WALKING
from gateway.recognition.replay import replay
from training.datasets.catalogue import Source, check_people
from training.datasets.trial import join_trials
from training.metrics import score

_GAP_BETWEEN_TRIALS_S = 10.0
_UNSCORED_START_S = 5.0


def score_sources(
    bundle: Bundle, sources: Sequence[Source], people: Collection[str], positions: Collection[str]
) -> dict[str, object]:
    """Each second of a labelled span, after its first five, against the latest activity event."""
    check_people(sources, people)
    seen = {person for data in bundle.manifest.training_data for person in data.people}
    results: dict[str, object] = {}
    for source in sources:
        chosen = [p for p in source.people if (p in people if people else p not in seen)]
        pairs = [pair for person in chosen for pair in _seconds(bundle, source, person, positions)]
        if not pairs:
            raise KinegateError(
                f"{source.dataset.name} has no labelled seconds from people to score. "
                "Name them with --people."
            )
        truth, predicted = np.array(pairs).T
        scores = score(truth, predicted, ACTIVITIES)._asdict()
        results[source.dataset.name] = {"people": chosen, "seconds": len(pairs), **scores}
    return results


def _seconds(
    bundle: Bundle, source: Source, person: str, positions: Collection[str]
) -> Iterator[tuple[int, int]]:
    trials = [trial for trial in source.trials if source.person(trial) == person]
    # A day starts with a walk, which gives the vertical.
    trials.sort(key=lambda t: -sum(s.end - s.start for s in t.spans if s.label == WALKING))
    recording, spans = join_trials(trials, _GAP_BETWEEN_TRIALS_S)
    worn = {s: samples for s, samples in recording.items() if s.position in positions}
    events = list(replay(worn, bundle.manifest, CpuEngine(bundle)))
    index = {label: i for i, label in enumerate(ACTIVITIES)}
    said = [-1, *(index.get(str(event.details["activity"]), -1) for event in events)]
    times = [event.time for event in events]
    for span in spans:
        if activity := source.dataset.activity(span.label):
            seconds = np.arange(span.start + _UNSCORED_START_S, span.end)
            yield from (
                (index[activity], said[n]) for n in np.searchsorted(times, seconds, "right")
            )
