from dataclasses import replace

import numpy as np
import pytest
import torch

from engines.cpu import CpuEngine
from engines.layout import GRAVITY, Sensor
from gateway.motion.align import recorded_windows
from gateway.motion.impacts import ImpactFinder
from gateway.motion.samples import POSITIONS, extent
from gateway.simulation.body import IMPACT_S
from tests.support.motion import random_rotation, thinned
from training.datasets.catalogue import Source, open_source
from training.datasets.split import part_of
from training.datasets.trial import Dataset, Span, Trial
from training.evaluate.fall_score import Condition, FallScorer
from training.falls.augment import SPAN, varied
from training.falls.devices import NURSES_BAND
from training.falls.simulated import arm_swings
from training.falls.surroundings import Surroundings
from training.falls.thresholds import level_exceeded
from training.falls.tracks import tracks_of
from training.labels.falls import impact_time
from training.networks.fall_features import LAYOUT, RATE_HZ, context_features, impact_features
from training.networks.two_looks import ContextScorer, ImpactScorer, joined


@pytest.fixture(scope="module")
def lab(day):
    trials = [
        Trial("fall", "1", thinned(day, start=36, end=52), [Span(42, 43, "falling")]),
        Trial("missed", "1", thinned(day, start=24, end=31), [Span(25, 26, "fall_forward")]),
        Trial("false", "1", thinned(day, start=36, end=48), [Span(36, 48, "yoga")]),
        Trial("walk", "1", thinned(day, end=14), [Span(0, 14, "walking")]),
        Trial("lie", "1", thinned(day, start=44, end=56), [Span(44, 56, "lying")]),
        Trial("turn", "1", thinned(day, start=55, end=60), [Span(55, 60, "turning_in_bed")]),
    ]
    return Source(Dataset("lab", list, "", "", 25, 80, 25), trials)


@pytest.fixture(scope="module")
def clips(lab):
    return Surroundings(tracks_of(lab, lab.people))


def test_training_finds_the_jolts_that_the_daemon_finds(lab):
    track = next(tracks_of(lab, lab.people))
    finder = ImpactFinder(LAYOUT.model_copy(update={"samples": 160}))
    windows = recorded_windows(lab.trials[0].recording, finder.search_layout, beyond_s=4)
    live = [impact.time for impact in map(finder.find, windows) if impact]
    assert [36 + at / RATE_HZ for at in track.jolts(POSITIONS)] == pytest.approx(live)
    assert 36 + track.fell_at / RATE_HZ == pytest.approx(IMPACT_S, abs=0.1)


def test_the_nurses_band_clips_rounds_and_has_no_gyroscope(day):
    recording = NURSES_BAND.record(day)
    times, values = recording[Sensor("wrist", "accelerometer")]
    counts = values / GRAVITY * 64
    assert {sensor.kind for sensor in recording} == {"accelerometer"}
    assert (np.diff(times) == 1 / 32).all()
    assert np.abs(counts).max() == pytest.approx(128)
    np.testing.assert_allclose(counts, counts.round(), atol=1e-3)


@pytest.mark.parametrize("kind", ["resting", "straining", "getting_up"])
def test_a_splice_leaves_no_jump_and_only_rest_is_still(clips, kind):
    trial = np.tile(np.float32([[3], [-8], [4.8]]), 100)
    after, before = (
        clips.after(trial, "chest", kind, 750),
        clips.before(trial, "chest", "walking", 500),
    )
    assert (before.shape, after.shape) == ((3, 500), (3, 750))
    for edge in (before[:, -25:], after[:, :12]):
        assert np.linalg.norm(edge.mean(axis=1) - trial[:, 0]) < 1
    assert (after.std(axis=1).max() < 0.2) == (kind == "resting")


def test_augmentation_masks_what_was_missing_and_keeps_the_jolt():
    windows = torch.full((500, 3, sum(SPAN)), 0.58)
    windows[..., :100] = 0
    torch.manual_seed(0)
    in_g, mask = varied(windows)
    assert not mask[..., :40].any()
    assert mask[..., 84].all()
    assert in_g.isfinite().all()
    assert not (in_g * (1 - mask)).any()


def test_a_threshold_is_read_from_the_tail_even_beyond_the_highest_score():
    scores = np.random.default_rng(0).exponential(2, (200, 1000)).astype(np.float32)
    for times in (0.5, 10):
        levels = [level_exceeded(own, times) for own in scores]
        assert np.mean(levels) == pytest.approx(2 * np.log(1000 / times), abs=0.3)


def test_joined_scorers_give_each_members_own_scores():
    torch.manual_seed(0)
    in_g, mask, position = torch.randn(3, 3, LAYOUT.samples), torch.ones(3, 1, 1250), torch.eye(3)
    inputs = {
        ImpactScorer: (*impact_features(in_g[..., :160], mask[..., :160], position), position),
        ContextScorer: (context_features(in_g, mask), position),
    }
    for kind, features in inputs.items():
        members = [kind() for _ in range(4)]
        for n, member in enumerate(members):
            member(*(n * each for each in features))  # So that their batch norms differ.
        alone = torch.cat([member.eval()(*features) for member in members])
        torch.testing.assert_close(joined(members)(*features), alone)


def test_smartfallmms_impacts_come_before_the_faller_gets_up(dataset_folder):
    trials = open_source(f"smartfallmm={dataset_folder('smartfallmm')}").trials
    trial = next(trial for trial in trials if trial.name == "S37A13T03")
    assert extent(trial.recording)[1] - impact_time(trial) > 5


@pytest.mark.parametrize("name", ["S05_D1_A123_T01", "S06_D2_A128_T03"])
def test_fallallds_impacts_are_neither_the_run_before_nor_getting_up(dataset_folder, name):
    trials = open_source(f"fallalld={dataset_folder('fallalld')}").trials
    assert impact_time(next(t for t in trials if t.name == name)) == pytest.approx(10, abs=1.5)


def test_simulated_arm_swings_jolt_as_hard_as_falls_and_leave_the_arm_at_rest():
    swings = list(arm_swings(40, np.random.default_rng(0)))
    sizes = np.array([np.linalg.norm(track.motion[0, :, 5:290], axis=0) for track in swings])
    assert np.median(sizes.max(axis=1)) > 2 * GRAVITY
    assert np.median(sizes[:, -20:], axis=1) == pytest.approx(GRAVITY, rel=0.05)
    assert sum(bool(track.wrist_penalties()) for track in swings) > 25


def test_the_shipped_detector_ignores_mounting_and_gyroscopes(bundles):
    motion, valid, expected = bundles.falls.probes
    turned = random_rotation(np.random.default_rng(0)) @ motion
    turned[:, 1::2] = 0
    np.testing.assert_allclose(CpuEngine(bundles.falls).infer(turned, valid), expected, atol=1e-3)
    assert expected[:, 1].min() < 0.1 < 0.5 < expected[:, 1].max()


def test_falls_and_false_alerts_are_counted_as_the_model_card_says(bundles, lab, clips):
    scorer = FallScorer(bundles, [CpuEngine(bundle) for bundle in bundles])
    scores = scorer.staged(lab, lab.people, Condition(POSITIONS), clips)
    assert (scores.found(), len(scores.falls)) == (1, 2)
    assert (scores.false_trials(), len(scores.false_alerts)) == (1, 4)
    assert scores.other_hours == pytest.approx(43 / 3600, rel=0.01)


def test_a_real_night_and_a_real_exam_raise_no_alert(bundles, dataset_folder):
    """The first hour of each, of people whom the detector never saw."""
    scorer = FallScorer(bundles, [CpuEngine(bundle) for bundle in bundles])
    for name in ("ichi14", "exam-stress"):
        source = open_source(f"{name}={dataset_folder(name)}")
        trial = next(t for t in source.trials if part_of(source.person(t)) == "test")
        shortened = source._replace(
            trials=[replace(trial, recording=thinned(trial.recording, 1, 0, 3600))]
        )
        assert scorer.ordinary(shortened, source.people, ["wrist"]).false_alerts == [[]]
