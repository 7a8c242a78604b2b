"""Simulated wearers for tests."""

import numpy as np

from gateway.motion.samples import POSITIONS, Samples
from gateway.simulation.device import Signal
from gateway.simulation.link import LossyLink
from gateway.simulation.makes import MAKES
from tests.support.fake_bluez import Peripheral
from training.datasets.trial import Trial, join_trials


def random_rotation(random):
    matrix, _ = np.linalg.qr(random.normal(size=(3, 3)))
    return (matrix * np.linalg.det(matrix)).astype(np.float32)


def thinned(recording, step=4, start=0.0, end=np.inf):
    spans = {sensor: samples.between(start, end) for sensor, samples in recording.items()}
    return {sensor: Samples(t[::step], v[::step]) for sensor, (t, v) in spans.items()}


def worn(recording, positions=POSITIONS, wearer=0, repeat=False, makes=("movesense",) * 3):
    """A sensor at each position, each with a clock and a link of its own."""
    peripherals = []
    for n, (position, make) in enumerate(zip(positions, makes, strict=False)):
        driver, simulated = MAKES[make]
        signal = Signal.of(recording, position, repeat=repeat)
        sensor = simulated(signal, 977.3 * (n + 1), 8e-5 * (n - 1), 0.005 * n)
        link = LossyLink((0.03, 0.045, 0.05)[n], seed=n)
        peripherals.append(
            Peripheral(f"0C:8C:DC:00:{wearer:02X}:{n:02X}", sensor, position, driver, link)
        )
    return peripherals


def turned(recording, rotations):
    return {s: Samples(t, v @ rotations[s.position]) for s, (t, v) in recording.items()}


def one_after_another(*recordings, gap_s):
    return join_trials([Trial("", "", recording, []) for recording in recordings], gap_s)[0]
