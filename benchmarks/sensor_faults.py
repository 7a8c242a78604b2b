"""Idle sensors and bad links: `python -m benchmarks.sensor_faults DATA [PART ...]`.

The parts are `falls`, `handling`, `worn`, `ordinary` and `gyroscope`. All use the test people,
unless `--tuning` asks for the others.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engines.cpu import CpuEngine
from gateway.config.schema import CareConfig
from gateway.motion.samples import POSITIONS, Recording, Samples, extent
from gateway.recognition.models import Bundles
from gateway.replay.run import replay_with_care
from gateway.simulation.link import falling_behind, stalled
from tests.support import mishaps
from tests.support.mishaps import only, part, replaced, run_live, with_gap
from tests.support.motion import one_after_another
from training.datasets.catalogue import open_source
from training.datasets.split import part_of
from training.datasets.trial import Trial
from training.evaluate.replay_score import Scorer
from training.labels.falls import SAME_IMPACT_S, impact_time

WALK_S, AFTER_S = 12.0, 44
ALL, FALL, ALERT = POSITIONS, ("fall",), ("fall", "impact_then_silence")
PARTS = ("falls", "handling", "worn", "ordinary", "gyroscope")
RULES = ("impact_then_silence", "no_movement", "sensor_unusable")


class Fall(NamedTuple):
    """The person's own walk, their fall, and rest."""

    recording: Recording
    impact: float


class Row(NamedTuple):
    name: str
    worn: Sequence[str]
    change: Callable[[Recording, float], Recording] = lambda recording, _: recording
    link: Callable[[float], dict[str, Any]] = lambda _: {}
    counts: Sequence[str] = FALL
    make: str = "movesense"


def on_table(*positions: str, walks: bool = True) -> Callable[[Recording, float], Recording]:
    def change(recording: Recording, impact: float) -> Recording:
        for n, position in enumerate(positions):
            recording = replaced(recording, position, mishaps.table(round(1000 * impact) + n))
        return recording if walks else part(recording, WALK_S)

    return change


def stuck(position: str, fault: str) -> Callable[[Recording, float], Recording]:
    return lambda recording, _: mishaps.stuck(recording, position, fault, since=WALK_S / 2)


def gap(start: float, end: float, *lost: str) -> Callable[[Recording, float], Recording]:
    return lambda recording, at: with_gap(recording, at + start, at + end, lost or ALL)


def stall(start: float, seconds: float) -> Callable[[float], dict[str, Any]]:
    return lambda at: {"delay": lambda _, p: stalled(p, at + start, at + start + seconds)}


def chest_lost_beside_table(recording: Recording, impact: float) -> Recording:
    return gap(0.4, 40, "chest")(on_table("wrist")(recording, impact), impact)


def straight_from_walking(recording: Recording, impact: float) -> Recording:
    """Staged falls begin from standing, so the gap here also hides coming to a stand."""
    after = part(recording, impact + 2)
    shifted = {s: Samples(t - impact + WALK_S + 2, v) for s, (t, v) in after.items()}
    before = part(recording, 0, WALK_S)
    return {
        s: Samples(*map(np.concatenate, zip(before[s], shifted[s], strict=True))) for s in after
    }


def link_rows(worn: Sequence[str]) -> list[Row]:
    return [
        Row("  packets stall 2.5 s from just before the impact", worn, link=stall(-0.3, 2.5)),
        Row("  the daemon is frozen for 6 s", worn, link=lambda t: {"frozen": (t - 1, t + 5)}),
        Row("  data ends 0.4 s after the impact", worn, gap(0.4, 40), counts=ALERT),
        Row("  and returns after 2 s", worn, gap(0.4, 2.4), counts=ALERT),
        Row("  a gap of 4 s hides the impact", worn, gap(-2, 2), counts=ALERT),
        Row("  the same, straight from walking", worn, straight_from_walking, counts=ALERT),
    ]


ROWS = [
    Row("Chest", ["chest"]),
    Row("  wrist on a table", ["chest"], on_table("wrist")),
    Row(
        "  wrist on a table, chest lost after the impact",
        ["chest"],
        chest_lost_beside_table,
        counts=ALERT,
    ),
    *link_rows(["chest"]),
    Row("Chest, with no walk before", ["chest"], on_table(walks=False)),
    Row("  wrist on a table", ["chest"], on_table("wrist", walks=False)),
    Row("Wrist, with no walk before", ["wrist"], on_table(walks=False)),
    Row("  chest and ankle on a table", ["wrist"], on_table("chest", "ankle", walks=False)),
    Row("Wrist", ["wrist"]),
    Row("  chest and ankle on a table", ["wrist"], on_table("chest", "ankle")),
    *link_rows(["wrist"]),
    Row("Chest and ankle", ["chest", "ankle"]),
    *(Row(f"  wrist {f}", ALL, stuck("wrist", f)) for f in ("8 g", "frozen", "zeros")),
    Row("Wrist and ankle", ["wrist", "ankle"]),
    *(Row(f"  chest {f}", ALL, stuck("chest", f)) for f in ("8 g", "frozen", "zeros")),
    Row("All three", ALL),
    *link_rows(ALL),
    Row(
        "  a delay grows by 0.35 s a second from 5 s before",
        ALL,
        link=lambda at: {"delay": lambda _, p: falling_behind(p, at - 5, 0.35)},
    ),
    Row("All three, WitMotion", ALL, make="witmotion"),
    Row("  packets stall 2.5 s", ALL, link=stall(-0.3, 2.5), make="witmotion"),
]


class Bench:
    def __init__(self, data: Path, *, tuning: bool, every: int = 1) -> None:
        self._every = every
        self._data, self._tuning = data, tuning
        self._bundles = Bundles.load()
        self._engines = [CpuEngine(bundle) for bundle in self._bundles]
        self._live = partial(run_live, bundles=self._bundles, engines=self._engines)

    def trials(self, dataset: str) -> list[Trial]:
        source = open_source(f"{dataset}={self._data / dataset}")
        return [t for t in source.trials if (part_of(source.person(t)) != "test") == self._tuning]

    def walks_and_falls(self) -> Iterator[tuple[Recording, Trial, float]]:
        for dataset in ("umafall", "up-fall"):
            whole = [t for t in self.trials(dataset) if len(t.recording) == 2 * len(POSITIONS)]
            by_length = sorted(whole, key=lambda trial: extent(trial.recording)[1])
            walks = {t.person: t for t in by_length if "walking" in {s.label for s in t.spans}}
            for trial in whole:
                if trial.person in walks and (impact := impact_time(trial)) is not None:
                    walk = walks[trial.person].recording
                    start = extent(walk)[0] + 2
                    yield part(walk, start, start + WALK_S), trial, impact

    def falls(self, rows: Sequence[Row] = ROWS) -> None:
        falls = []
        for walk, trial, impact in list(self.walks_and_falls())[:: self._every]:
            joined = one_after_another(walk, trial.recording, gap_s=0.02)
            shift = extent(joined)[1] - extent(trial.recording)[1]
            falls.append(Fall(mishaps.then_resting(joined, AFTER_S), impact + shift))
        print(f"Found of {len(falls)} falls; alerts at other times; runs with a sensor unusable")
        for row in rows:
            found = extra = flagged = 0
            for recording, impact in falls:
                changed = row.change(only(recording, *row.worn), impact)
                done = partial(_fall_is_told, impact)
                outcome = self._live(changed, make=row.make, done=done, **row.link(impact))
                at = WALK_S + 1 if row.change is straight_from_walking else impact
                within_s = SAME_IMPACT_S + (row.counts is ALERT)
                found += any(abs(e.time - at) <= within_s for e in outcome.of(*row.counts))
                extra += sum(abs(e.time - at) > within_s for e in outcome.alarms)
                flagged += bool(outcome.unusable)
            print(f"{row.name:54}{found:4}{extra:4}{flagged:4}", flush=True)

    def handling(self) -> None:
        walks = list({t.person: w for w, t, _ in self.walks_and_falls()}.values())
        print("Alerts in 20 simulated trials, after a real walk")
        for readings in (mishaps.dropped, mishaps.shaken):
            for worn in (*([position] for position in POSITIONS), ALL):
                alerts = 0
                for seed in range(20):
                    walk = only(walks[seed % len(walks)], *worn)
                    long = one_after_another(*[walk] * 5, gap_s=0.02)
                    position = worn[seed % len(worn)]
                    handled = replaced(long, position, readings(seed), WALK_S + seed / 20)
                    alerts += bool(self._live(handled).alarms)
                print(f"{readings.__name__:8}{'+'.join(worn):20}{alerts:4}", flush=True)

    def worn(self) -> None:
        print("Sensors that were all worn: hours, and events")
        for dataset in ("umafall", "up-fall", "dsads", "realworld", "daphnet", "fallalld"):
            for worn in (ALL, ("wrist", "ankle")):
                recordings = [only(trial.recording, *worn) for trial in self.trials(dataset)]
                self._count(f"{dataset} {'+'.join(worn)}", [(r, 0.0) for r in recordings if r])

    def gyroscope(self) -> None:
        print("With and without the gyroscopes: falls found, false falls, and activity macro-F1")
        for dataset in ("umafall", "up-fall", "dsads"):
            source = open_source(f"{dataset}={self._data / dataset}")
            people = {source.person(trial) for trial in self.trials(dataset)}
            blind = source._replace(trials=[_without_gyroscopes(t) for t in self.trials(dataset)])
            for worn in (ALL, ("chest",), ("wrist",)):
                scorer, cells = Scorer(self._bundles, self._engines, worn), []
                for counts in (scorer.count(each, sorted(people)) for each in (source, blind)):
                    found = f"{counts.falls - len(counts.missed_falls)}/{counts.falls}"
                    f1 = counts.summary().get("macro_f1", 0)
                    cells.append(f"{found:>8}{len(counts.false_falls):3}{f1:7.3f}")
                print(f"{dataset:8}{'+'.join(worn):18}", *cells, flush=True)

    def ordinary(self) -> None:
        print("Ordinary days and nights: hours, and events")
        for dataset in ("nurses", "exam-stress", "ichi14"):
            # The nurses' and the students' times are Unix times, from US Central time.
            shift_s = 0 if dataset == "ichi14" else -6 * 3600
            days = [(t.recording, (t.unix_start or 0) + shift_s) for t in self.trials(dataset)]
            days = days[:: self._every]
            self._count(dataset, days)
            self._count("  with 3 s lost every 5 minutes", [(_gappy(r), at) for r, at in days])

    def _count(self, name: str, recordings: Sequence[tuple[Recording, float]]) -> None:
        counts, care = Counter[str](), CareConfig(timezone="UTC")
        for recording, origin in recordings:
            pieces = {sensor: [samples] for sensor, samples in recording.items()}
            for event, _ in replay_with_care(pieces, origin, self._bundles, self._engines, care):
                if event.event_type in RULES:
                    facts = (getattr(event, field, None) for field in ("position", "cause"))
                    counts[" ".join(filter(None, (event.event_type, *facts)))] += 1
        hours = sum(end - start for start, end in (extent(r) for r, _ in recordings)) / 3600
        print(f"{name:34}{hours:7.1f}  {dict(counts) or 'none'}", flush=True)


def _fall_is_told(impact: float, outcome: mishaps.Outcome, now: float) -> bool:
    return now > impact + 8 and any(fall.time > impact - 3 for fall in outcome.of("fall"))


def _without_gyroscopes(trial: Trial) -> Trial:
    kept = {s: samples for s, samples in trial.recording.items() if s.kind == "accelerometer"}
    return replace(trial, recording=kept)


def _gappy(recording: Recording) -> Recording:
    return {s: Samples(t[t % 300 < 297], v[t % 300 < 297]) for s, (t, v) in recording.items()}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="use every Nth fall or recording")
    options = parser.parse_args()
    bench = Bench(options.data, tuning=options.tuning, every=options.every)
    for name in options.parts:
        getattr(bench, name)()
