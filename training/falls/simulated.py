"""Simulated examples: dropped and shaken sensors, swung arms, and the fall that `demo` shows."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from engines.layout import GRAVITY, Float64, Sensor
from gateway.motion.samples import POSITIONS, Samples
from gateway.simulation.body import IMPACT_S, simulated_day
from training.falls.devices import NURSES_BAND, SLOW_SENSOR, Device
from training.falls.surroundings import Before, Surroundings
from training.falls.tracks import Track, on_grid
from training.networks.fall_features import RATE_HZ

SIMULATED = "simulated"
_FINE_RATE_HZ = 200
_DEVICES = (NURSES_BAND, SLOW_SENSOR, Device(52, 8, 4096), Device(50, 16, 2048))
_BEFORE: tuple[Before, ...] = ("walking", "resting", "busy")
_LEAD_IN_S = _LYING_S = 5
_SWING_TIMES = np.arange(0, 12, 1 / _FINE_RATE_HZ)


def handled_sensors(
    count: int, clips: Surroundings, random: np.random.Generator
) -> Iterator[Track]:
    for n in range(count):
        position, held = POSITIONS[n % len(POSITIONS)], _direction(random)
        before = _BEFORE[random.integers(len(_BEFORE))]
        worn = clips.before(held.astype(np.float32), position, before, _LEAD_IN_S * RATE_HZ)
        event = _drop(random) if random.random() < 0.75 else held + _shake(random)
        lying = _direction(random).repeat(_LYING_S * _FINE_RATE_HZ, axis=1)
        fine = np.concatenate([event, lying], axis=1) * GRAVITY
        fine += random.normal(0, 0.03, fine.shape)
        times = np.r_[
            np.arange(-worn.shape[1], 0) / RATE_HZ, np.arange(len(fine.T)) / _FINE_RATE_HZ
        ]
        samples = Samples(times, np.concatenate([worn, fine], axis=1).T.astype(np.float32))
        yield _recorded(n, position, samples, random)


def arm_swings(count: int, random: np.random.Generator) -> Iterator[Track]:
    """A swung arm jolts as hard as a fall does, with no drop. Only one lab recorded any."""
    for n in range(count):
        yield _recorded(
            n, "wrist", Samples(_SWING_TIMES, _swing(random).astype(np.float32)), random
        )


def stick_figure_days(count: int) -> Iterator[Track]:
    """Its fall is smoother than any real one, and would not be taken for a fall unless learned."""
    for n in range(count):
        day = _DEVICES[n % len(_DEVICES)].record(simulated_day(n))
        positions, motion = on_grid(day, n / count / RATE_HZ)
        impact, person = round(IMPACT_S * RATE_HZ), f"{SIMULATED}/{n}"
        # As copies, they give no clips and do not count towards the thresholds.
        yield Track(SIMULATED, person, "fall", positions, motion, [], impact, copy=1)
        for part in (motion[..., : impact - 2 * RATE_HZ], motion[..., impact + 2 * RATE_HZ :]):
            yield Track(SIMULATED, person, "rest", positions, part, [], None, copy=1)


def _recorded(n: int, position: str, samples: Samples, random: np.random.Generator) -> Track:
    device = _DEVICES[random.integers(len(_DEVICES))]
    recording = device.record({Sensor(position, "accelerometer"): samples})
    motion = on_grid(recording, samples.times[0])
    return Track(SIMULATED, f"{SIMULATED}/{n}", "", *motion, [], None, copy=1)


def _swing(random: np.random.Generator) -> Float64:
    """N × 3 in m/s²: a stiff arm along x that turns about z, while the wrist twists and bends."""
    angle = _strokes(random)
    speed = np.gradient(angle) * _FINE_RATE_HZ
    reach_m = random.uniform(0.25, 0.6)
    motion = reach_m * np.c_[-(speed**2), np.gradient(speed) * _FINE_RATE_HZ, 0 * angle]
    gravity = Rotation.from_euler("z", -angle[:, None]).apply(GRAVITY * _direction(random)[:, 0])
    wrist = Rotation.from_euler("xz", angle[:, None] * random.uniform((-0.7, -0.4), (0.7, 0.4)))
    effort = uniform_filter1d(np.linalg.norm(motion, axis=1), _FINE_RATE_HZ // 2).clip(0, 20)
    tremor = 4 * uniform_filter1d(random.normal(size=motion.shape), 16, axis=0)
    unsteadiness = 0.1 + random.uniform(0, 0.25) * effort[:, None]
    swing: Float64 = wrist.apply(motion + gravity) + tremor * unsteadiness
    return swing


def _strokes(random: np.random.Generator) -> Float64:
    """In radians: one to three strokes to and fro, each with the least jerk, as people move."""
    angle, start_s, size = np.zeros(len(_SWING_TIMES)), _LEAD_IN_S * 1.0, random.uniform(1, 3)
    duration_s = np.exp(random.uniform(np.log(0.28), np.log(0.8)))
    for _ in range(random.choice((1, 2, 3), p=(0.45, 0.25, 0.3))):
        done = ((_SWING_TIMES - start_s) / duration_s).clip(0, 1)
        angle += size * done**3 * (10 - 15 * done + 6 * done**2)
        start_s += duration_s * random.uniform(0.7, 1.3) + 1.5 * random.random() ** 4
        size *= -random.uniform(0.6, 1.1)
        duration_s *= np.exp(random.uniform(-0.2, 0.7))
    return angle


def _drop(random: np.random.Generator) -> Float64:
    """In g: free fall from 0.3 to 1.6 m while spinning, and ever smaller bounces."""
    flight_s, parts = random.uniform(0.25, 0.57), []
    for _ in range(random.integers(1, 5)):
        spin = _direction(random) * 0.3 * random.random() ** 2
        contact = np.hanning(random.integers(4, 14))
        impulse = random.uniform(0.5, 1.3) * flight_s * _FINE_RATE_HZ * contact / contact.sum()
        parts += [
            spin.repeat(round(flight_s * _FINE_RATE_HZ), axis=1),
            _direction(random) * impulse,
        ]
        flight_s *= random.uniform(0.2, 0.6)
    return np.concatenate(parts, axis=1)


def _shake(random: np.random.Generator) -> Float64:
    times = np.arange(0, random.uniform(1, 5), 1 / _FINE_RATE_HZ)
    swing = random.uniform(1, 4) * np.sin(2 * np.pi * random.uniform(2.5, 6) * times)
    return _direction(random) * swing


def _direction(random: np.random.Generator) -> Float64:
    vector = random.normal(size=(3, 1))
    return vector / float(np.linalg.norm(vector))
