"""What the fall detector reads of one accelerometer. Turning or mirroring it changes none of it."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from engines.layout import AXES, GRAVITY, Layout, sensors_at
from gateway.motion.samples import POSITIONS
from training.networks.gravity import EPSILON

RATE_HZ = 25
BEFORE_S, AFTER_S = 20, 30
LAYOUT = Layout(
    sensors=sensors_at(POSITIONS),
    rate_hz=RATE_HZ,
    samples=(BEFORE_S + AFTER_S) * RATE_HZ,
    frame="sensor",
)
# The impact's sample in the whole window, and the samples around it that are read at full rate.
IMPACT = BEFORE_S * RATE_HZ - 1
NEAR_IMPACT = range(-84, 76)
MOMENTS = torch.tensor(NEAR_IMPACT).float()
# In seconds of the whole window. The context leaves out those that are read at full rate.
PERIODS = ((0, 10), (10, 17), (23, 27), (27, 35), (35, 50))
CHANNELS, SUMMARIES, CONTEXT_FEATURES = 19, 462, 6

# In samples from the impact: short phases near it, long ones far from it, and the stages of a fall.
_PHASES = (
    *pairwise((-84, -55, -35, -22, -13, -7, -2, 3, 8, 14, 22, 34, 50, 76)),
    *((-84, -35), (-35, -2), (-13, 14), (3, 34), (34, 76)),
)
_PEAK_SPAN, _PEAK_SAMPLES = slice(18, 150), 12


def _leaky_integral(memory_s: float) -> Tensor:
    ago_s = (MOMENTS - MOMENTS[:, None]) / RATE_HZ
    return torch.where(ago_s >= 0, torch.exp(-ago_s / memory_s), 0) / RATE_HZ


# As matrices along time: from acceleration to speed and to height, and from samples to phases.
_SPEED = GRAVITY * _leaky_integral(0.5)
_INTEGRALS = [each[:, _PEAK_SPAN].contiguous() for each in (_SPEED, _SPEED @ _leaky_integral(0.8))]
_PHASE_MEANS = torch.stack([((a <= MOMENTS) & (b > MOMENTS)) / (b - a) for a, b in _PHASES], dim=1)
# Pooling would otherwise lose where in the window a thing happened.
_CLOCK = torch.stack([MOMENTS / 80, torch.exp(-MOMENTS.abs() / 15), torch.ones_like(MOMENTS)])


def impact_features(in_g: Tensor, mask: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
    """From B × 3 × R near a jolt: its channels, B × C × 1 × R, and their summaries by phase."""
    before, after = (unit(in_g[..., part].mean(2, True)) for part in (slice(65), slice(110, None)))
    size, gravity, smooth = length(in_g), gravity_of(in_g), moving_mean(in_g, 5)
    along_before, along_gravity = dot(in_g, before), dot(in_g, gravity)
    together = torch.cat([in_g, gravity, mask], dim=1)
    steps = functional.pad(together[..., 1:] - together[..., :-1], (1, 0))
    # The step out of a gap is no jerk.
    jerk, turn = length(steps[:, :3]) * (steps[:, 6:] < 0.5), 10 * length(steps[:, 3:6])
    across = length(in_g - along_gravity * gravity)
    # Two guesses at the acceleration upwards. Integrated, they show the body's drop and its stop.
    lift = (torch.cat([size, dot(in_g, unit(moving_mean(in_g, 25)))], dim=1) - 1) * mask
    signals = [
        size - 1,
        along_before / size,
        dot(in_g, after) / size,
        length(in_g - along_before * before),
        along_gravity - 1,
        across,
        0.5 * torch.log(jerk + 0.04) + 1,
        turn,
        dot(gravity, before),
        dot(gravity, after),
        dot(before, after) * mask,
        3 * moving_mean(lift, 13),
        _CLOCK * mask,
        position[..., None] * mask,
    ]
    channels = torch.cat(signals, dim=1) * mask
    amounts = torch.cat([lift.abs(), torch.relu(-lift), jerk, turn, across], dim=1) * mask
    speed, height = (lift @ integral for integral in _INTEGRALS)
    sharp, blunt = lift[..., _PEAK_SPAN], ((length(smooth) - 1) * mask)[..., _PEAK_SPAN]
    peaks = torch.cat([sharp, speed, height, blunt, -sharp, -speed, -blunt], dim=1)
    summaries = [
        channels[:, :11] @ _PHASE_MEANS,
        torch.log(amounts @ _PHASE_MEANS + 0.02),
        torch.tanh(functional.max_pool1d(peaks, _PEAK_SAMPLES) / 3),
        (mask @ _PHASE_MEANS)[..., -3:],
    ]
    return channels[:, :, None], torch.cat([*(s.flatten(1) for s in summaries), position], dim=1)


def context_features(in_g: Tensor, mask: Tensor) -> Tensor:
    """B × 3 × R to B × F × seconds. They are coarse and floored, so they do not show the device."""
    seconds = BEFORE_S + AFTER_S
    in_g, mask = in_g.reshape(-1, AXES, seconds, RATE_HZ), mask.reshape(-1, 1, seconds, RATE_HZ)
    share = mask.mean(3)
    mean, size = in_g.mean(3) / (share + EPSILON), length(in_g) * mask
    movement = (length(in_g - mean[..., None]) * mask).mean(3)
    bounce = ((size - (size.mean(3) / (share + EPSILON))[..., None]).abs() * mask).mean(3)
    heard, direction = (share > 0.7).to(in_g.dtype), unit(mean)
    turn = functional.pad(
        length(direction[..., 1:] - direction[..., :-1]) * heard[..., :-1], (1, 0)
    )
    upright, landed = (
        unit(mean[..., part].mean(2, True)) for part in (slice(16, 19), slice(21, 23))
    )
    is_before = (torch.arange(seconds) < PERIODS[1][1]).float()
    is_after = (torch.arange(seconds) >= PERIODS[2][0]).float()
    features = [
        torch.log(movement + 0.02) + 2.5,
        torch.log(bounce + 0.02) + 3,
        torch.log(turn + 0.05) + 2,
        dot(direction, landed) * is_after,
        dot(direction, upright) * is_after,
        heard,
    ]
    return torch.cat(features, dim=1) * heard * (is_before + is_after)


def moving_mean(signals: Tensor, samples: int) -> Tensor:
    return functional.avg_pool1d(signals, samples, 1, samples // 2, count_include_pad=False)


def gravity_of(in_g: Tensor) -> Tensor:
    return unit(moving_mean(in_g, 13))


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(1, keepdim=True)


def length(vectors: Tensor) -> Tensor:
    return torch.sqrt(dot(vectors, vectors) + EPSILON)


def unit(vectors: Tensor) -> Tensor:
    return vectors / length(vectors)
