"""The model card's fall figures: `python -m benchmarks.falls DATA_FOLDER [PART ...]`.

The parts `people`, `slides`, `labs`, `busy` and `curve` score the test people, through `replay`'s
code. `margin` scores the others. For unseen labs, the detector is fitted again, in `runs/`.
"""

import sys
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.fall_curve import draw_curves
from benchmarks.fall_margin import Fit, show_lab_margins, show_life_margins
from engines.cpu import CpuEngine
from gateway.recognition.falls import LEAST_CONFIDENCE
from gateway.recognition.models import Bundles
from gateway.recognition.recent_jolts import MOST_PENALTY, RecentJolts
from training.datasets.catalogue import Source, open_pool
from training.datasets.split import part_of
from training.evaluate.fall_score import Condition, FallScorer, FallScores
from training.falls import shipped
from training.falls.devices import NURSES_BAND
from training.falls.surroundings import Surroundings
from training.falls.tracks import ORDINARY_LIFE, Track, tracks_of

WRIST, CHEST, ANKLE = ("wrist",), ("chest",), ("ankle",)
SENSOR_SETS = (
    WRIST,
    CHEST,
    ANKLE,
    WRIST + CHEST,
    WRIST + ANKLE,
    CHEST + ANKLE,
    WRIST + CHEST + ANKLE,
)
RESTING = tuple(map(Condition, SENSOR_SETS))
HARDER = (
    *(Condition(p, "straining", falls_only=True) for p in (WRIST, CHEST, CHEST + ANKLE)),
    Condition(WRIST, device=NURSES_BAND, falls_only=True),
)
# One fit serves two labs that share no position.
LEFT_OUT = (("umafall",), ("up-fall",), ("weda-fall", "sisfall"), ("fallalld",), ("smartfallmm",))
LABS = [lab for labs in LEFT_OUT for lab in labs]
SLIDE_DOWN_A_WALL = "fall_135"
LOWEST_CONFIDENCE = 0.05
PICTURE = Path("docs/falls-curve.png")


class Benchmark:
    def __init__(self, sources: Iterable[Source]) -> None:
        self.sources = {source.dataset.name: source for source in sources}
        self.people = {p for s in self.sources.values() for p in s.people if part_of(p) == "test"}
        self.tracks = [t for s in self.sources.values() for t in tracks_of(s, self.people, ())]

    def unseen_people(self) -> None:
        scorer = scorer_of(Bundles.load())
        self.staged("unseen people", dict.fromkeys(LABS, scorer), RESTING)
        for name in ORDINARY_LIFE:
            show("ordinary life", name, scorer.ordinary(self.sources[name], self.people, WRIST))

    def slides(self) -> None:
        scorer, source = scorer_of(Bundles.load()), self.sources["fallalld"]
        trials = [trial for trial in source.trials if trial.spans[0].label == SLIDE_DOWN_A_WALL]
        source, clips = source._replace(trials=trials), Surroundings(self.tracks)
        for positions in (CHEST, WRIST):
            scores = scorer.staged(source, self.people, Condition(positions), clips)
            show("slides down a wall", positions[0], scores)

    def unseen_labs(self) -> None:
        self.staged("unseen lab", self.scorers_without_labs, RESTING + HARDER)

    def busy_wrist(self) -> None:
        """A staged trial has no earlier jolts. Here each has the penalty for the most."""
        unseen = {"people": dict.fromkeys(LABS, scorer_of(Bundles.load()))}
        with patch.object(RecentJolts, "penalty", return_value=MOST_PENALTY):
            for name, scorers in (unseen | {"lab": self.scorers_without_labs}).items():
                self.staged(f"busy, unseen {name}", scorers, [Condition(WRIST, falls_only=True)])

    def margin(self) -> None:
        show_life_margins(self.fits, self.training_tracks)
        others = {p for lab in LABS for p in self.sources[lab].people} - self.people
        with patch.dict(LEAST_CONFIDENCE, normal=LOWEST_CONFIDENCE):
            show_lab_margins(self.staged("", self.scorers_without_labs, RESTING, others))

    @property
    def scorers_without_labs(self) -> dict[str, FallScorer]:
        return {lab: scorer_of(fit.bundles) for fit in self.fits for lab in fit.labs}

    @cached_property
    def training_tracks(self) -> list[Track]:
        return shipped.training_tracks(self.sources.values())

    @cached_property
    def fits(self) -> list[Fit]:
        """Each also lacks a share of the people who recorded ordinary life."""
        life = [p for n in ORDINARY_LIFE for p in self.sources[n].people if p not in self.people]
        fits = []
        for n, labs in enumerate(LEFT_OUT):
            run, people = Path("runs", "without-" + "-".join(labs)), life[n :: len(LEFT_OUT)]
            if not (run / "bundle").exists():
                tracks = (t for t in self.training_tracks if t.dataset not in labs)
                others = [track for track in tracks if track.person not in people]
                shipped.make_bundle(others, run / "bundle", run)
            fits.append(Fit(labs, people, Bundles.shipped_but_for([run / "bundle"])))
        return fits

    def curve(self) -> None:
        """One replay at a low threshold gives every higher one, from the falls' confidences."""
        scorer, levels = scorer_of(Bundles.load()), dict(LEAST_CONFIDENCE)
        with patch.dict(LEAST_CONFIDENCE, normal=LOWEST_CONFIDENCE):
            by_set = self.staged("", dict.fromkeys(LABS, scorer), RESTING)
            life = {n: scorer.ordinary(self.sources[n], self.people, WRIST) for n in ORDINARY_LIFE}
        for sensitivity, least in levels.items():
            for name, scores in (by_set | life).items():
                show(sensitivity, name, scores, least)
        draw_curves(by_set, life, LOWEST_CONFIDENCE, levels).savefig(PICTURE, dpi=100)

    def staged(
        self,
        title: str,
        scorers: Mapping[str, FallScorer],
        conditions: Iterable[Condition],
        people: Collection[str] = (),
    ) -> dict[str, FallScores]:
        """The labs' scores together, by the sensors worn. Of the test people, unless given."""
        pooled, clips = {}, Surroundings(self.training_tracks if people else self.tracks)
        for condition in conditions:
            positions, after, device, _ = condition
            worn = "+".join(positions)
            row = f"{worn}, {after}{', degraded' if device else ''}"
            by_lab = {
                lab: scorer.staged(self.sources[lab], people or self.people, condition, clips)
                for lab, scorer in scorers.items()
            }
            pooled[worn] = sum(by_lab.values(), FallScores())
            for name, scores in (by_lab | {"all": pooled[worn]}).items():
                if title and scores.falls:
                    show(f"{title}: {row}", name, scores)
        return pooled


def scorer_of(bundles: Bundles) -> FallScorer:
    return FallScorer(bundles, [CpuEngine(bundle) for bundle in bundles])


def show(title: str, name: str, scores: FallScores, least: float = 0.0) -> None:
    if scores.falls:
        found, false, others = (
            scores.found(least),
            scores.false_trials(least),
            len(scores.false_alerts),
        )
        delays = np.array(scores.delays_s or [np.nan])
        figures = (
            f"found {found} of {len(scores.falls)} ({found / len(scores.falls):.1%})",
            f"false in {false} of {others} ({false / max(1, others):.1%})",
            f"within 5 s {(delays <= 5).mean():.0%}, latest {delays.max():.1f} s, "
            f"only possible {scores.only_possible}",
        )
    else:
        count, days = scores.false_count(least), scores.other_hours / 24
        figures = (
            f"{count} false in {scores.other_hours:.0f} h ({count / days:.2f} a day)",
            f"not of a fall: {sum(c > 1 for alerts in scores.false_alerts for c in alerts)}",
            f"possible falls {scores.possible_falls_in_others / days:.1f} a day",
        )
    # The last figure is of the replay as a whole, so it does not hold for a higher threshold.
    print(title, name, *(figures[:-1] if least else figures), sep="\t", flush=True)


if __name__ == "__main__":
    benchmark = Benchmark(open_pool(Path(sys.argv[1]), shipped.POOL))
    parts = {
        "people": benchmark.unseen_people,
        "slides": benchmark.slides,
        "margin": benchmark.margin,
        "labs": benchmark.unseen_labs,
        "busy": benchmark.busy_wrist,
        "curve": benchmark.curve,
    }
    for part in sys.argv[2:] or parts:
        parts[part]()
