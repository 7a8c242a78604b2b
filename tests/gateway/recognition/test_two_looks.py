"""What the detector does with the model's answers. A scripted engine gives those answers."""

from pathlib import Path

import numpy as np
import pytest

from engines.cpu import CpuEngine
from gateway.config.schema import CareConfig
from gateway.motion.samples import POSITIONS
from gateway.pipeline.worker import PipelineWorker
from gateway.recognition.models import Bundles
from gateway.replay.run import replay_with_care
from gateway.simulation.body import IMPACT_S
from tests.support.mishaps import only, run_live
from tests.support.motion import one_after_another, thinned

KINDS = ("possible_fall", "fall", "impact_then_silence")
FORMAT_1 = Path(__file__).parents[2] / "fixtures/0.1.0/falls"


class ScriptedEngine:
    """Answers `first` or `second` about a hard impact, by how much of what followed is there."""

    def __init__(self, first, second):
        self._first, self._second = first, second

    def infer(self, motion, valid):
        chances = [self._answer(*window) for window in zip(motion, valid, strict=True)]
        return np.array([(1 - chance, chance) for chance in chances])

    def _answer(self, motion, valid):
        if np.linalg.norm(motion[0::2, :, 499], axis=1).max() < 25:
            return 0.0
        return self._second if valid[:, 625:].any() else self._first


@pytest.fixture(scope="module")
def looks(bundles, day):
    activity = CpuEngine(bundles.activity)

    def run(first, second, positions=("wrist",), lies_s=40, then=(), gap_s=0.02, **care):
        lying = [thinned(day, start=46, end=56)] * (lies_s // 10)
        whole = one_after_another(thinned(day, end=46), *lying, gap_s=0.02)
        recording = only(one_after_another(whole, *then, gap_s=gap_s), *positions)
        pieces = {sensor: [samples] for sensor, samples in recording.items()}
        engines = [activity, ScriptedEngine(first, second)]
        events = replay_with_care(pieces, 0, bundles, engines, CareConfig(**care))
        return [(e, decided - e.time) for e, decided in events if e.event_type in KINDS]

    return run


def kinds(found):
    return [event.event_type for event, _ in found]


def test_a_doubtful_impact_is_possible_within_5_s_and_a_fall_within_35(looks):
    (possible, first_delay), (fall, second_delay) = looks(0.3, 0.7)
    assert (possible.cause, possible.confidence, fall.confidence) == ("impact", 0.3, 0.7)
    assert fall.possible_fall == possible.id
    assert fall.time == possible.time == pytest.approx(IMPACT_S, abs=0.1)
    assert first_delay <= 4 < 30 <= second_delay <= 31


def test_a_possible_fall_can_come_to_nothing(looks):
    assert kinds(looks(0.7, 0.3)) == ["possible_fall"]
    assert looks(0.01, 0.9) == []


@pytest.mark.parametrize(
    ("positions", "first", "at_once"),
    [(POSITIONS, 0.9, True), (["wrist"], 0.9, False), (["wrist"], 0.995, True)],
)
def test_a_plain_fall_does_not_wait(looks, positions, first, at_once):
    found = looks(first, 0.9, positions)
    assert kinds(found) == (["fall"] if at_once else ["possible_fall", "fall"])
    assert (found[-1][1] <= 4) == at_once


@pytest.mark.parametrize(
    ("second", "alerted"),
    [(0.1, []), (0.3, ["high"]), (0.6, ["normal", "high"]), (0.9, ["low", "normal", "high"])],
)
def test_the_sensitivity_sets_what_the_second_look_must_reach(looks, second, alerted):
    levels = ("low", "normal", "high")
    assert [s for s in levels if "fall" in kinds(looks(0.3, second, fall_sensitivity=s))] == alerted


@pytest.mark.parametrize("lies_s", [0, 10, 20])
def test_a_likely_fall_alerts_when_the_data_ends_before_the_second_look(looks, lies_s):
    assert kinds(looks(0.4, 0.4, lies_s=lies_s)) == ["possible_fall", "fall"]
    assert kinds(looks(0.15, 0.15, lies_s=lies_s)) == ["possible_fall"]


def test_a_gap_neither_uses_up_the_second_look_nor_tells_a_fall_twice(looks, day):
    later = [thinned(day, start=46, end=56)]
    for first in (0.15, 0.6):
        found = looks(first, 0.9, lies_s=0, then=later, gap_s=15)
        assert kinds(found) == ["possible_fall", "fall"]
        assert (found[-1][1] < 10) == (first > 0.5)


@pytest.mark.parametrize("change", ["stop", "reload"])
def test_the_daemon_keeps_a_second_look_that_is_still_to_come(bundles, day, monkeypatch, change):
    """A stop takes it at once. A reload leaves it to be judged by the new sensitivity."""
    turn, set_wearers, setups = PipelineWorker.turn, PipelineWorker.set_wearers, []
    engines = [CpuEngine(bundles.activity), ScriptedEngine(0.3, 0.3)]

    def remember(worker, given, *rest):
        setups.extend(given)
        return set_wearers(worker, given, *rest)

    def turn_and_change(worker):
        turn(worker)
        if worker.turned_at > 55 and setups:
            changed = setups.pop()._replace(care=CareConfig(fall_sensitivity="high"))
            set_wearers(worker, [] if change == "stop" else [changed], engines)

    monkeypatch.setattr(PipelineWorker, "set_wearers", remember)
    monkeypatch.setattr(PipelineWorker, "turn", turn_and_change)
    lying = [thinned(day, start=46, end=56)] * 3
    recording = only(one_after_another(thinned(day, end=46), *lying, gap_s=0.02), "wrist")
    outcome = run_live(recording, bundles, engines)
    (told,) = (now for event, now in outcome.reported if event.event_type == "fall")
    assert told == pytest.approx(55 if change == "stop" else IMPACT_S + 31, abs=1.5)


def test_a_format_1_bundle_has_one_look_and_follows_the_sensitivity(day):
    class Fixed:
        def infer(self, motion, valid):
            assert motion.shape[1:] == bundles.falls.manifest.layout.motion_shape
            return np.tile([0.25, 0.75], (len(motion), 1))

    bundles = Bundles.shipped_but_for([FORMAT_1])
    fall = only(thinned(day, start=42, end=50), "chest")
    pieces = {sensor: [samples] for sensor, samples in fall.items()}
    for sensitivity, expected in (("normal", []), ("high", ["fall"])):
        care, engines = (
            CareConfig(fall_sensitivity=sensitivity),
            [CpuEngine(bundles.activity), Fixed()],
        )
        events = replay_with_care(pieces, 0, bundles, engines, care)
        assert [e.event_type for e, _ in events if e.event_type in KINDS] == expected


def test_a_wrist_that_jolted_in_the_last_ten_minutes_needs_more_evidence(bundles, day):
    jolt, rest = thinned(day, start=39, end=46), thinned(day, start=46, end=56)

    def confidences(positions, *parts):
        recording = only(one_after_another(*parts, rest, rest, rest, gap_s=0.02), *positions)
        pieces = {sensor: [samples] for sensor, samples in recording.items()}
        engines = [CpuEngine(bundles.activity), ScriptedEngine(0.4, 0.4)]
        events = replay_with_care(pieces, 0, bundles, engines, CareConfig(fall_sensitivity="high"))
        return [e.confidence for e, _ in events if e.event_type == "possible_fall"]

    busy = [jolt, rest] * 14
    first, stumble, *later, calm = confidences(["wrist"], *busy, *[rest] * 60, jolt)
    assert first == stumble == calm == 0.4
    assert later == sorted(later, reverse=True)
    assert (later[0], later[-2], later[-1]) == (0.25, 0.08, 0.08)
    assert min(confidences(["wrist", "chest"], *busy)) == 0.19
    assert set(confidences(["chest"], *busy)) == {0.4}
