import numpy as np
import pytest
import torch

from engines.layout import GRAVITY, Sensor
from gateway.motion.samples import Samples
from training.datasets.dsads import DSADS
from training.datasets.trial import Trial
from training.fit.augment import Augmenter, Variation
from training.fit.limb_variation import LimbVariation
from training.fit.losses import label_set_loss
from training.fit.task import Task
from training.labels.everyday import everyday_trial
from training.labels.ordinary_life import labelled_excerpts
from training.networks.catalogue import build_network


def test_heading_is_blind_to_a_turn_about_the_vertical(bundles):
    network = build_network("heading", bundles.activity.manifest.layout, 4).eval()
    motion, valid = map(torch.from_numpy, bundles.activity.probes[:2])
    turn = torch.tensor([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    expected = network.embed(motion, valid)
    torch.testing.assert_close(network.embed(turn @ motion, valid), expected, atol=1e-4, rtol=0)
    assert not torch.allclose(network.embed(turn.roll(1, 0) @ motion, valid), expected, atol=1e-3)


def test_any_label_of_a_set_is_right():
    logits = torch.tensor([[9.0, 0, 0], [0, 9, 0], [0, 0, 9]])
    allowed = torch.tensor([[True, True, False]])
    losses = [label_set_loss(row[None], allowed, 0).item() for row in logits]
    assert losses == pytest.approx([0, 0, 9 - np.log(2)], abs=1e-3)


def test_a_shift_gives_walks_by_their_rhythm_and_the_rest_as_a_set():
    times = np.arange(32 * 800) / 32
    hz = np.select([times < 160, times < 320], [1.8, 4.0], 0.0)
    values = np.outer(9.81 + 2 * np.sin(2 * np.pi * hz * times), (0, 0, 1)).astype(np.float32)
    shift = Trial("", "", {Sensor("wrist", "accelerometer"): Samples(times, values)}, [])
    found = labelled_excerpts("nurses", shift)
    assert {(span.label, span.start < 160) for span in found.spans} == {
        ("walking", True),
        ("on_shift", False),
    }
    (kept,) = found.recording.values()
    assert len(kept.times) == 32 * sum(span.end - span.start for span in found.spans)


def test_frailty_softens_walking_but_not_running(bundles):
    manifest = bundles.activity.manifest
    task = Task(manifest.layout, manifest.labels, 25, "native")
    motion, valid = (torch.from_numpy(a[[5] * 400]) for a in bundles.activity.probes[:2])
    labels = torch.tensor([task.labels.index(name) for name in ("walking", "running")] * 200)
    torch.manual_seed(0)
    variation = Variation(slowdown=0.01, frailty=0.5)
    varied, _ = Augmenter(task, variation, torch.device("cpu"))(motion, valid, labels)
    sizes = varied[:, 0].std(2).mean(1) / motion[0, 0].std(1).mean()
    assert sizes[0::2].min() < 0.5 < 0.9 < sizes[1::2].min()


@pytest.fixture
def limbs(bundles):
    manifest = bundles.activity.manifest
    torch.manual_seed(0)
    task = Task(manifest.layout, manifest.labels, 25, "everyday")
    return LimbVariation(task, torch.device("cpu")), task


def upright_and_still(count):
    motion = torch.zeros(count, 6, 3, 80)
    motion[:, 0::2, 2] = GRAVITY
    return motion, torch.ones(count, 6, 80)


def test_a_seated_shin_takes_many_angles_but_is_never_flat(limbs):
    variation, task = limbs
    labels = torch.tensor([task.labels.index(name) for name in ("sitting", "standing")] * 300)
    motion, _ = variation.vary(*upright_and_still(600), labels)
    degrees = (motion[:, 4, 2, 0] / GRAVITY).clamp(max=1).acos().rad2deg()
    assert degrees[1::2].max() < 0.1
    assert 10 < degrees[0::2].median() < 30
    assert 65 < degrees[0::2].max() < 80


def test_missing_limbs_come_from_others_in_the_same_posture_and_never_in_a_walk(limbs):
    variation, task = limbs
    labels = torch.tensor([task.labels.index(n) for n in ("lying", "standing", "walking")] * 100)
    motion, valid = upright_and_still(300)
    motion[:, 2] = labels[:, None, None]
    motion[150:, 2:4] = valid[150:, 2:4] = 0
    motion, valid = variation.vary(motion, valid, labels)
    has_chest = valid[:, 2, 0] > 0
    assert motion[has_chest, 2, 0, 0].tolist() == labels[has_chest].tolist()
    assert has_chest[150:].reshape(-1, 3).any(0).tolist() == [True, True, False]


def test_a_strap_higher_or_lower_on_a_turning_leg_feels_another_centripetal_force(limbs):
    variation, task = limbs
    motion, valid = upright_and_still(200)
    motion[:, 5, 0] = np.degrees(2)
    motion, _ = variation.vary(motion, valid, torch.full((200,), task.labels.index("walking")))
    metres = (GRAVITY - motion[:, 4, 2]) / 2**2
    assert [metres.min(), metres.max()] == pytest.approx([-0.2, 0.2], abs=0.01)
    assert not motion[:, 4, :2].any()


def test_the_zeros_that_pad_dsads_are_not_trained_on():
    values = np.repeat([[0, 0, GRAVITY], [0, 0, 0]], (100, 25), axis=0).astype(np.float32)
    chest = Sensor("chest", "accelerometer")
    trial = Trial("", "", {chest: Samples(np.arange(125) / 25, values)}, [])
    assert len(everyday_trial(DSADS, trial).recording[chest].times) == 100
