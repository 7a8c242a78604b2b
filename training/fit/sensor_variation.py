"""Random differences in the sensors and how they are worn, for each training window.

None of it depends on the label, so that a network cannot tell the dataset, and through it the
activity, from a missing gyroscope, a clipping level or a sample rate.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from engines.layout import GRAVITY
from gateway.motion.impacts import AFTERMATH_S
from training.fit.batch_randomness import BatchRandomness
from training.fit.limb_variation import LimbVariation
from training.fit.task import Task

_NO_GYROSCOPE_SHARE = 0.45
_SUBSET_SHARE = 0.5
_TRUNCATED_SHARE = 0.25
_LARGEST_NOISE = {"accelerometer": 0.15, "gyroscope": 3.0}
# At 2 g a fall is no harder than a step, and no supported sensor clips there.
_CLIPPING_G = {"everyday": [2, 4, 8, math.inf, math.inf], "falls": [4, 8, math.inf]}
_SLOWEST_RATE_HZ = 12
# The share of a sample that each neighbour supplies. Below zero, it sharpens.
_SMOOTHING = (-0.15, 0.33)
_LOST_PACKETS_S = 0.3
_KEPT_AROUND_IMPACT_S = 0.8


class SensorVariation(BatchRandomness):
    def __init__(self, task: Task, device: torch.device) -> None:
        super().__init__(task, device)
        self._noise = self._tensor([_LARGEST_NOISE[s.kind] for s in task.layout.sensors])
        self._clipping = GRAVITY * self._tensor(_CLIPPING_G[task.kind])
        self._limbs = LimbVariation(task, device) if task.kind == "everyday" else None
        self._moments = torch.arange(task.layout.samples, device=device)

    def __call__(self, motion: Tensor, valid: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self._limbs:
            motion, valid = self._limbs.vary(motion, valid, labels)
        motion = self._vary_bandwidth(self._mirror(self._drop_samples(motion)))
        motion, kept = self._add_gain_noise_and_clipping(motion), self._drop_sensors(valid)
        if self._limbs:
            motion = self._limbs.free(motion, valid, kept, labels)
        return motion, kept * self._truncation_mask(len(valid))[:, None]

    def _drop_samples(self, motion: Tensor) -> Tensor:
        """A slower sensor and a run of lost packets, bridged as alignment would bridge them."""
        batch, layout, moments = len(motion), self._task.layout, self._moments
        rate = 1 - (1 - _SLOWEST_RATE_HZ / layout.rate_hz) * self._uniform(batch, 1) ** 3
        kept = (moments * rate).floor() > ((moments - 1) * rate).floor()
        since_loss = moments - 3 * layout.samples * self._uniform(batch, 1)
        lost = _LOST_PACKETS_S * layout.rate_hz * self._uniform(batch, 1)
        kept &= (since_loss < 0) | (since_loss > lost)
        before = torch.where(kept, moments, 0).cummax(1).values
        after = torch.where(kept, moments, layout.samples - 1).flip(1).cummin(1).values.flip(1)
        left, right = (
            motion.gather(3, at[:, None, None].expand_as(motion)) for at in (before, after)
        )
        share = (moments - before) / (after - before).clamp(min=1)
        return torch.lerp(left, right, share[:, None, None])

    def _mirror(self, motion: Tensor) -> Tensor:
        """A mirror flips one axis of an acceleration, and the other two of a rotation."""
        flip = self._tensor([1.0, -1.0, 1.0]) * (1 - 2 * self._is_gyroscope.float())[:, None]
        return motion * torch.where(self._uniform(len(motion), 1, 1) < 0.5, flip, 1)[..., None]

    def _vary_bandwidth(self, motion: Tensor) -> Tensor:
        """Some sensors filter out much of each jolt, and some none of it."""
        least, most = _SMOOTHING
        smoothing = least + (most - least) * self._uniform(len(motion), self._positions)
        curvature = functional.pad(motion.diff(2), (1, 1))
        return motion + smoothing[:, self._position_of, None, None] * curvature

    def _add_gain_noise_and_clipping(self, motion: Tensor) -> Tensor:
        batch, sensors, *_ = motion.shape
        size = self._uniform(batch, sensors) ** 3 * self._noise
        gain = 1 + 0.02 * self._normal(batch, sensors, 1, 1)
        motion = gain * motion + size[..., None, None] * torch.randn_like(motion)
        clipping = self._clipping[(len(self._clipping) * self._uniform(batch, 1)).long()]
        limit = torch.where(self._is_gyroscope, math.inf, clipping)[..., None, None]
        return motion.clamp(-limit, limit)

    def _drop_sensors(self, valid: Tensor) -> Tensor:
        batch = len(valid)
        draw = self._uniform(batch, self._positions)[:, self._position_of] * valid.amax(2)
        worn = (draw > 0.5) | (draw == draw.amax(1, keepdim=True))
        worn |= self._uniform(batch, 1) > _SUBSET_SHARE
        shared = self._uniform(batch, 1) + 0.1 * self._normal(batch, self._positions)
        no_gyroscope = shared[:, self._position_of] < _NO_GYROSCOPE_SHARE
        return valid * (worn & ~(no_gyroscope & self._is_gyroscope))[:, :, None]

    def _truncation_mask(self, batch: int) -> Tensor:
        """B × R: data that starts late or ends early."""
        layout = self._task.layout
        most = [layout.samples / 2, layout.samples / 4]
        if self._task.kind == "falls":
            after, kept = AFTERMATH_S * layout.rate_hz, _KEPT_AROUND_IMPACT_S * layout.rate_hz
            most = [layout.samples - after - kept, after - kept]
        cut = (
            self._tensor(most)
            * self._uniform(batch, 2)
            * (self._uniform(batch, 2) < _TRUNCATED_SHARE)
        )
        return (self._moments >= cut[:, :1]) & (self._moments < layout.samples - cut[:, 1:])
