"""The model card's figures for activities, through the code that `kinegate replay` runs.

Usage: python -m benchmarks.activities DATA [PART ...] [--every N] [--model FOLDER]
"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from engines.cpu import CpuEngine
from engines.layout import Sensor
from gateway.config.schema import CareConfig
from gateway.core.labels import ACTIVITIES, UNKNOWN
from gateway.motion.samples import POSITIONS, Samples, extent
from gateway.recognition.models import Bundles
from gateway.replay.run import replay_with_care
from training.datasets.catalogue import open_pool, open_source
from training.datasets.split import part_of
from training.datasets.trial import Trial, join_trials, spans_from_codes
from training.evaluate.replay_score import Scorer
from training.labels.everyday import with_stand_ins

THREE_SENSORS = ("dsads", "up-fall", "realworld")
NOON, ONE_AT_NIGHT = 1_800_014_400.0, 1_799_974_800.0
TIMEZONES = {"nurses": "America/Chicago", "exam-stress": "America/Chicago"}
WRIST = Sensor("wrist", "accelerometer")
# The spreads of its three axes together, in m/s². Walking gives about ten times this.
RESTING_SHIN, SHIN_BLOCK_S = 1.5, 2.0
# Three more fits, so each gets fewer epochs than the shipped model did.
SHORTER_FIT = 9


class Bench:
    def __init__(self, data, people, models, every=1):
        self.data, self.people, self.every = data, people, every
        self.bundles = Bundles.shipped_but_for(models)
        self.engines = [CpuEngine(bundle) for bundle in self.bundles]
        self.source = cache(self._open)

    def _open(self, name):
        """With the chosen people only."""
        source = open_source(f"{name}={self.data / name}")
        trials = [t for t in source.trials if part_of(source.person(t)) == self.people]
        return source._replace(trials=trials)

    def events(self, recording, origin=NOON, timezone="UTC"):
        pieces = {sensor: [samples] for sensor, samples in recording.items()}
        care = CareConfig(timezone=timezone)
        found = replay_with_care(pieces, origin, self.bundles, self.engines, care)
        return [event for event, _ in found]

    def score(self, title, source, positions=POSITIONS, **options):
        scorer = Scorer(self.bundles, self.engines, positions, rotate=True, **options)
        counts = scorer.count(source, source.people)
        found, said = counts.summary(), Counter(counts.seconds)
        delay_s = found["median_delay_s"] or 0
        print(
            f"{title}, {source.dataset.name}, {'+'.join(positions)}: "
            f"macro-F1 {100 * found['macro_f1']:.1f}, "
            f"{found['changes_per_steady_hour']:.1f} changes an hour, delay {delay_s:.1f} s",
            flush=True,
        )
        for truth in sorted({truth for truth, _ in said}):
            row = {(*ACTIVITIES, UNKNOWN)[n]: count for (t, n), count in said.items() if t == truth}
            print(f"    {ACTIVITIES[truth]}: {shares(row)}")


def shares(counts):
    total = sum(counts.values())
    ranked = Counter(counts).most_common()
    return ", ".join(f"{key} {100 * n / total:.1f}" for key, n in ranked if n >= total / 2000)


def activities_at(events, times):
    changes = [event for event in events if event.event_type == "activity"]
    said = np.array([UNKNOWN, *(event.activity for event in changes)])
    return said[np.searchsorted([event.time for event in changes], times, "right")]


def only(source, keep):
    return source._replace(trials=[trial for trial in source.trials if keep(trial)])


def labelled(source):
    return only(source, lambda trial: any(source.dataset.activity(s.label) for s in trial.spans))


def part(recording, start, end):
    kept = {
        sensor: slice(*own.times.searchsorted([start, end])) for sensor, own in recording.items()
    }
    return {s: Samples(own.times[kept[s]], own.values[kept[s]]) for s, own in recording.items()}


def left_leg(trial):
    left = {s._replace(position="ankle"): v for s, v in trial.recording.items() if "left" in s[0]}
    return replace(trial, recording=left)


def frail(bench):
    stroke = bench.source("movingreality")
    bench.score("after a stroke, right leg", stroke, ("ankle",))
    left = stroke._replace(trials=[left_leg(trial) for trial in stroke.trials])
    bench.score("after a stroke, left leg", left, ("ankle",))
    bench.score("after a stroke", stroke, ("chest",))
    bench.score("aged 70 to 95", bench.source("har70plus"), ("chest",))
    for trial in bench.source("daphnet").trials:
        ankle = {s: v for s, v in trial.recording.items() if s.position == "ankle"}
        said = activities_at(bench.events(ankle), np.arange(5, extent(ankle)[1]))
        print(f"Parkinson's, standing and walking, ankle, {trial.name}: {shares(Counter(said))}")


def never_walking(bench):
    """Older people's sitting and lying, with all else cut out, and that three times over."""
    said = {"sitting": Counter(), "lying": Counter()}
    for trial in map(with_stand_ins, bench.source("har70plus").trials):
        resting = [
            Trial("", "", part(trial.recording, span.start + 1, span.end - 1), [span])
            for span in trial.spans
            if span.label in said and span.end - span.start > 10
        ]
        recording, spans = join_trials(3 * resting, 0.04)
        events = bench.events(recording)
        for start, end, label in spans[len(resting) :]:
            said[label].update(activities_at(events, np.arange(start + 5, end - 1)))
        known = [e.time for e in events if getattr(e, "activity", None) in said]
        print(f"never walking, {trial.person}: known after {min(known, default=np.inf):.0f} s")
    for label, counts in said.items():
        print(f"never walking, from the second round on, {label}: {shares(counts)}")


def wrist(bench):
    for name in ("selfback", "wisdm-2019-watch", "weda-fall"):
        bench.score("by day", labelled(bench.source(name)), ("wrist",))


def ordinary_life(bench):
    for name in ("nurses", "exam-stress", "ichi14"):
        said, kinds, hours, up_asleep = Counter(), Counter(), 0.0, 0
        for trial in bench.source(name).trials[:: bench.every]:
            events = bench.events(trial.recording, trial.unix_start, TIMEZONES.get(name, "UTC"))
            end = extent(trial.recording)[1]
            asleep = [s[:2] for s in trial.spans if s.label == "asleep"]
            spans = asleep or [(0, end)]
            said.update(activities_at(events, np.concatenate([np.arange(*s) for s in spans])))
            kinds.update(event.event_type for event in events)
            ups = [event.time for event in events if event.event_type == "up_at_night"]
            up_asleep += sum(start <= time < end for time in ups for start, end in asleep)
            hours += end / 3600
        changes = kinds["activity"] / hours
        print(f"{name}, {hours:.0f} h: {shares(said)}; {changes:.1f} changes an hour")
        print(f"    {dict(kinds)}; up_at_night while scored asleep: {up_asleep}", flush=True)


def walks_in_life(bench):
    """Real walks of 30 s, set into half an hour of a real night and into a real shift."""
    walks = [
        part({WRIST: trial.recording[WRIST]}, 5, 35)
        for name in ("selfback", "wisdm-2019-watch")
        for trial in bench.source(name).trials
        if trial.spans[0].label == "walking" and trial.name.split("/")[0] != "walk_fast"
    ]
    nights, shifts = bench.source("ichi14").trials, bench.source("nurses").trials
    shifts = [trial for trial in shifts if extent(trial.recording)[1] > 3600]
    up, said = 0, Counter()
    for n, walk in enumerate(walks):
        night, shift = nights[n % len(nights)], shifts[n % len(shifts)]
        asleep = [span.start for span in night.spans if span.label == "asleep"]
        start = asleep[(len(asleep) * (n + 1)) // (len(walks) + 2)]
        for before, origin in (
            (part(night.recording, start, start + 1800), ONE_AT_NIGHT),
            (part(shift.recording, 600 + 60 * n, 900 + 60 * n), NOON),
        ):
            recording, _ = join_trials([Trial("", "", own, []) for own in (before, walk)], 0.04)
            events, end = bench.events(recording, origin), extent(recording)[1]
            if origin == NOON:
                said.update(activities_at(events, np.arange(end - 25, end)))
            else:
                up += any(e.event_type == "up_at_night" and e.time > end - 30 for e in events)
    print(f"up_at_night for {up} of {len(walks)} walks after a night's half hour")
    print(f"the same walks in a shift: {shares(said)}")


def getting_up(bench):
    """Staged falls after which the person stays down, between two of their own walks."""
    source = bench.source("umafall")
    for positions in (POSITIONS, ("chest",), ("wrist",)):
        falls, too_soon, delays = 0, 0, []
        for person in source.people:
            own = [
                replace(t, recording={s: v for s, v in t.recording.items() if s[0] in positions})
                for t in source.trials
                if source.person(t) == person
            ]
            walks = [t for t in own if t.spans[0].label == "walking" and t.recording]
            for fall in (t for t in own if t.spans[0].label.startswith("fall") and walks):
                recording, spans = join_trials([walks[0], fall, walks[-1]], 0.04)
                events = bench.events(recording)
                if any(event.event_type == "fall" for event in events):
                    ups = [e.time - spans[2].start for e in events if e.event_type == "got_up"]
                    falls, too_soon = falls + 1, too_soon + any(time < -1 for time in ups)
                    delays += [time for time in ups[:1] if time >= -1]
        print(
            f"got_up, {'+'.join(positions)}: of {falls} falls found, {too_soon} while down, "
            f"{len(delays)} in the next walk, dated {np.median(delays or [np.nan]):.1f} s into it"
        )


def staged(bench):
    for name in THREE_SENSORS:
        bench.score("unseen people", bench.source(name))
    bench.score("unseen people", labelled(bench.source("umafall")))


def without_pauses(trial):
    """Labelled only while the shin moves, which takes no model to see."""
    if not (shin := trial.recording.get(Sensor("ankle", "accelerometer"))):
        return trial
    times = np.arange(shin.times[0], shin.times[-1], SHIN_BLOCK_S)
    blocks = np.split(shin.values, shin.times.searchsorted(times[1:]))
    moves = np.array([len(block) < 2 or block.std(0).sum() > RESTING_SHIN for block in blocks])
    return replace(trial, spans=spans_from_codes(times, moves, {True: trial.spans[0].label}))


def pauses(bench):
    """RealWorld has one label for each file, though its people start late, pause and stop early."""
    source = bench.source("realworld")
    bench.score(
        "while the shin moves", source._replace(trials=[*map(without_pauses, source.trials)])
    )


def spliced(bench):
    for name in THREE_SENSORS:
        bench.score("spliced", bench.source(name), gap_s=0.04)


def subsets(bench):
    for positions in (subset for size in (2, 1) for subset in combinations(POSITIONS, size)):
        for name in THREE_SENSORS:
            bench.score("unseen people", labelled(bench.source(name)), positions)


def unseen_datasets(bench):
    from training.fit import shipped

    sources = list(open_pool(bench.data, shipped.POOL))
    corpus = shipped.activity_corpus(sources)
    for source in (source for source in sources if source.dataset.name in THREE_SENSORS):
        name = source.dataset.name
        run = Path("runs", f"without-{name}")
        held_out = {*shipped.held_out_people(sources), *source.people}
        shipped.make_bundle(corpus, held_out, run / "bundle", run, SHORTER_FIT)
        other = Bench(bench.data, bench.people, [run / "bundle"])
        other.score("unseen dataset", bench.source(name))
        if name == "dsads":
            others = only(bench.source(name), lambda t: "cycling" not in t.spans[0].label)
            other.score("unseen dataset, but for cycling, which no other has", others)


PARTS = {
    each.__name__.replace("_", "-"): each
    for each in (
        *(ordinary_life, walks_in_life, frail, never_walking, wrist),
        *(getting_up, staged, pauses, spliced, subsets, unseen_datasets),
    )
}


def command_line(parts):
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--people", choices=("train", "validation", "test"), default="test")
    parser.add_argument("--model", type=Path, action="append", default=[])
    parser.add_argument("--every", type=int, default=1, help="of the shifts, exams and nights")
    arguments = parser.parse_intermixed_args()
    bench = Bench(arguments.data, arguments.people, arguments.model, arguments.every)
    for name in arguments.parts or parts:
        parts[name](bench)


if __name__ == "__main__":
    command_line(PARTS)
