"""What sensors on a stick figure would read as it walks, sits, falls and lies."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from engines.layout import GRAVITY, Float64, Sensor
from gateway.motion.samples import Recording, Samples

DAY_S = 60.0
_RATE_HZ = 200
_STRIDES_HZ = 0.9
_THIGH_M, _SHIN_M, _TRUNK_M, _UPPER_ARM_M, _FOREARM_M = 0.43, 0.36, 0.42, 0.3, 0.25


class _Pose(NamedTuple):
    """Degrees that each segment's lower end is swung forward from hanging straight down."""

    trunk: float = 0
    thigh: float = 0
    shin: float = 0
    upper_arm: float = 0
    forearm: float = 8
    hip_height_m: float = 0.9
    stride: float = 0


_STANDING = _Pose()
_WALKING = _Pose(trunk=-3, forearm=15, stride=1)
_RISING = _Pose(-35, 55, -20, 10, 40, hip_height_m=0.65)
_SITTING = _Pose(15, 88, 28, 10, 70, hip_height_m=0.48)
_LYING = _Pose(88, 90, 90, 85, 88, hip_height_m=0.12)

# The second at which each pose is reached.
_SCRIPT = (
    *((0, _WALKING), (15, _WALKING), (16, _STANDING), (21, _STANDING)),
    *((22, _RISING), (23, _SITTING), (32, _SITTING), (33, _RISING), (34, _STANDING)),
    *((35, _WALKING), (42, _WALKING), (42.7, _LYING), (56, _LYING)),
    *((57.4, _SITTING), (58.2, _RISING), (59.2, _STANDING), (DAY_S, _WALKING)),
)
IMPACT_S = 42.7

Script = Sequence[tuple[float, _Pose]]
Move = Literal["walking", "standing", "sitting", "lying", "fall"]
# Between each pose and standing: the seconds that each step takes, and the pose that it reaches.
_WAY_DOWN: dict[Move, Script] = {
    "walking": ((1, _WALKING),),
    "standing": (),
    "sitting": ((1, _RISING), (1, _SITTING)),
    "lying": ((1.2, _RISING), (1.2, _SITTING), (10, _SITTING), (3, _LYING)),
    "fall": ((1, _WALKING), (4, _WALKING), (0.7, _LYING)),
}
_FROM_LYING = ((2.5, _SITTING), (1, _RISING), (1, _STANDING))
_WAY_UP: dict[Move, Script] = {
    "walking": ((1, _STANDING),),
    "standing": (),
    "sitting": ((1, _RISING), (1, _STANDING)),
    "lying": _FROM_LYING,
    "fall": _FROM_LYING,
}


def simulated_day(seed: int = 0) -> Recording:
    """One minute that ends as it began. Each sensor is strapped on at a random angle."""
    return _recorded(_SCRIPT, [IMPACT_S], seed)


def simulated_moves(
    moves: Sequence[tuple[Move, float]], seed: int
) -> tuple[Recording, list[float]]:
    """Each move is held for its seconds, with standing between. Also gives when each begins."""
    script, starts, impacts = [(0.0, _STANDING)], [], []

    def go(steps: Script) -> None:
        for seconds, pose in steps:
            script.append((script[-1][0] + seconds, pose))

    for move, seconds in moves:
        starts.append(script[-1][0])
        go(_WAY_DOWN[move])
        if move == "fall":
            impacts.append(script[-1][0])
        go([(seconds, script[-1][1]), *_WAY_UP[move]])
    return _recorded(script, impacts, seed), starts


def _recorded(script: Script, impacts: Sequence[float], seed: int) -> Recording:
    random = np.random.default_rng(seed)
    times = np.arange(round(script[-1][0] * _RATE_HZ) + 1) / _RATE_HZ
    recording: Recording = {}
    for position, (place, pitch, jolt) in _segments(script, impacts, times).items():
        force = _derivative(_derivative(place)) + np.array([0, 0, GRAVITY]) + jolt
        cos, sin = np.cos(pitch), np.sin(pitch)
        forward, left, up = force.T
        felt = np.stack([cos * forward + sin * up, left, cos * up - sin * forward], axis=1)
        twist = 40 * place[:, 1] / 0.04
        turning = np.stack([0.3 * twist, -np.degrees(_derivative(pitch)), twist], axis=1)
        strap, _ = np.linalg.qr(random.normal(size=(3, 3)))
        strap *= np.linalg.det(strap)
        for sensor, values, noise in (
            (Sensor(position, "accelerometer"), felt, 0.03),
            (Sensor(position, "gyroscope"), turning, 0.4),
        ):
            noisy = values @ strap + random.normal(0, noise, values.shape)
            recording[sensor] = Samples(times, noisy.astype(np.float32))
    return recording


def _segments(
    script: Script, impacts: Sequence[float], times: Float64
) -> dict[str, tuple[Float64, Float64, Float64]]:
    """For each position: place in metres, pitch in radians, and the jolts of steps and the fall."""
    *degrees, hip_height, stride = _poses(script, times)
    trunk, thigh, shin, upper_arm, forearm = np.radians(degrees)
    phase = 2 * np.pi * _STRIDES_HZ * times  # The heel strikes at zero.
    hip_swing = np.radians(7 + 20 * np.cos(phase + 0.4))
    knee_bend = np.radians(5 + 12 * _bump(phase, 0.15, 5) + 55 * _bump(phase, 0.72, 2.5))
    thigh = thigh + stride * hip_swing
    shin = shin + stride * (hip_swing - knee_bend)
    trunk = trunk + stride * np.radians(1.5) * np.cos(2 * phase)
    upper_arm = upper_arm - stride * np.radians(12) * np.cos(phase)
    forearm = forearm - stride * np.radians(22) * np.cos(phase - 0.2)
    surge, sway, bounce = np.sin(2 * phase), np.sin(phase), -np.cos(2 * phase - 0.5)
    hip = np.stack([0.008 * surge, 0.02 * sway, 0.016 * bounce], axis=1) * stride[:, None]
    hip[:, 2] += hip_height
    shoulder = hip - _limb(_TRUNK_M, trunk)
    wrist = shoulder + _limb(_UPPER_ARM_M, upper_arm) + _limb(_FOREARM_M, forearm)
    ankle = hip + _limb(_THIGH_M, thigh) + _limb(_SHIN_M, shin)
    peaks = np.exp(-(((times[:, None] - np.array(impacts)) / 0.03) ** 2)).sum(axis=1)
    impact = np.outer(45 * peaks, (0.3, 0.2, 1))
    heel = np.outer(stride * _bump(phase, 0.02, 60), (-0.8, 0, 1))
    either_heel = np.outer(stride * _bump(2 * phase, 0.1, 8), (-0.3, 0, 1))
    return {
        "wrist": (wrist, forearm, impact + either_heel),
        "chest": (shoulder, trunk, impact + 1.5 * either_heel),
        "ankle": (ankle, shin, impact + 8 * heel),
    }


def _poses(script: Script, times: Float64) -> Float64:
    """Each field of the pose over time, easing from one scripted pose to the next."""
    moments, poses = zip(*script, strict=True)
    steps = np.arange(len(moments))
    share, whole = np.modf(np.interp(times, moments, steps))
    eased = whole + share**3 * (10 - 15 * share + 6 * share**2)
    return np.array([np.interp(eased, steps, field) for field in np.transpose(poses)])


def _bump(phase: Float64, at_share: float, sharpness: float) -> Float64:
    bump: Float64 = np.exp(sharpness * (np.cos(phase - 2 * np.pi * at_share) - 1))
    return bump


def _limb(length_m: float, pitch: Float64) -> Float64:
    return np.stack([length_m * np.sin(pitch), 0 * pitch, -length_m * np.cos(pitch)], axis=1)


def _derivative(values: Float64) -> Float64:
    return np.asarray(np.gradient(values, 1 / _RATE_HZ, axis=0))
