"""The shipped fall detector. It scores each accelerometer alone, then averages the scores.

One graph serves both looks: at the first, the time after the first 3 s is masked. It reads no
gyroscope, because no ordinary day was recorded with one, so its false alarms could not be measured.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn

from engines.layout import GRAVITY
from gateway.motion.samples import POSITIONS
from training.networks.fall_features import (
    AFTER_S,
    BEFORE_S,
    CHANNELS,
    CONTEXT_FEATURES,
    IMPACT,
    NEAR_IMPACT,
    PERIODS,
    RATE_HZ,
    SUMMARIES,
    context_features,
    impact_features,
)
from training.networks.gravity import EPSILON
from training.networks.layers import load_side_by_side

# Each convolution's maps, kernel and stride.
_CONVOLUTIONS = ((32, 8, 4), (32, 3, 1), (48, 4, 2), (48, 3, 1), (48, 4, 2))
# Of the convolutional network and of the perceptron, in a member's score.
_SHARES = torch.tensor((0.65, 0.35))[:, None, None]
# Stillness is evidence, not a condition: the context moves the log odds by this much at most.
_MOST_FROM_CONTEXT = 4.0
# An arm can be anywhere, so a sensor that saw no fall must not outvote one that did.
_LEAST_SCORE = -4.0


class _Dense(nn.Linear):
    """A layer of each member, from M × B × inputs to M × B × outputs."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__(inputs, members * outputs)
        self._shape = members, outputs, inputs

    def forward(self, input: Tensor) -> Tensor:  # noqa: A002
        weight = self.weight.reshape(self._shape).transpose(1, 2)
        return input @ weight + self.bias.reshape(self._shape[0], 1, -1)


class ImpactScorer(nn.Module):
    """Each member's log odds of a fall, from one accelerometer's 6.4 s around a jolt.

    A member is a convolutional network and a perceptron, fitted apart. Their mistakes differ.
    """

    def __init__(self, members: int = 1) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        maps, groups = CHANNELS, 1
        for outputs, kernel, stride in _CONVOLUTIONS:
            # One row high, because both PyTorch and ONNX Runtime have faster kernels for images.
            shape = (1, kernel), (1, stride), (0, (kernel - stride + 1) // 2)
            layers += [
                nn.Conv2d(groups * maps, members * outputs, *shape, groups=groups, bias=False),
                nn.BatchNorm2d(members * outputs),
                nn.ReLU(inplace=True),
            ]
            maps, groups = outputs, members
        self._members, self._maps = members, maps
        self.convolutions = nn.Sequential(*layers)
        self.classifier = _perceptron(members, 2 * maps, maps, len(POSITIONS))
        self.classifier.insert(0, nn.Dropout(0.2))
        self.scaling = nn.BatchNorm1d(members * SUMMARIES, eps=1e-3).requires_grad_(False)
        self.perceptron = _perceptron(members, SUMMARIES, 96, 48, len(POSITIONS))

    def parts(self, channels: Tensor, summaries: Tensor, position: Tensor) -> Tensor:
        """2 × M × B. The inputs are from `impact_features`, and `position` is one-hot."""
        maps = self.convolutions(channels).float()
        pooled = [self._by_member(m, self._maps) for m in (maps.mean((2, 3)), maps.amax((2, 3)))]
        scaled = self.scaling(torch.cat([summaries] * self._members, dim=1))
        scores = [
            self.classifier(torch.cat(pooled, dim=2)),
            self.perceptron(self._by_member(scaled, SUMMARIES)),
        ]
        return (torch.stack(scores) * position).sum(3)

    def forward(self, channels: Tensor, summaries: Tensor, position: Tensor) -> Tensor:
        return (self.parts(channels, summaries, position) * _SHARES).sum(0)

    def _by_member(self, values: Tensor, width: int) -> Tensor:
        return values.reshape(-1, self._members, width).transpose(0, 1)


class ContextScorer(nn.Module):
    """What the 20 s before a jolt and the 30 s after it add to each member's log odds."""

    periods: Tensor

    def __init__(self, members: int = 1) -> None:
        super().__init__()
        width, periods = 12, torch.zeros(BEFORE_S + AFTER_S, len(PERIODS))
        for n, (start, end) in enumerate(PERIODS):
            periods[start:end, n] = 1 / (end - start)
        self.register_buffer("periods", periods, persistent=False)
        self._shape = -1, members, width * len(PERIODS)
        self.seconds = nn.Conv1d(CONTEXT_FEATURES, members * width, 3, padding=1)
        inputs = (width + 1) * len(PERIODS) + len(POSITIONS)
        self.classifier = _perceptron(members, inputs, 24, 1)

    def forward(self, features: Tensor, position: Tensor) -> Tensor:
        heard = features[:, -1:]
        means = ((self.seconds(features).relu() * heard) @ self.periods).reshape(self._shape)
        common = torch.cat([heard @ self.periods, position[:, None]], dim=2)
        inputs = torch.cat([means, torch.cat([common] * self._shape[1], dim=1)], dim=2)
        score = self.classifier(inputs.transpose(0, 1))[..., 0]
        return _MOST_FROM_CONTEXT * torch.tanh(score / _MOST_FROM_CONTEXT)


Scorer = TypeVar("Scorer", ImpactScorer, ContextScorer)


def joined(members: Sequence[Scorer]) -> Scorer:
    """One scorer that runs them all. In an engine, each operator costs more than its arithmetic."""
    whole = type(members[0])(len(members))
    load_side_by_side(whole, members)
    return whole.eval()


def _perceptron(members: int, *widths: int) -> nn.Sequential:
    layers = [m for sizes in pairwise(widths) for m in (_Dense(members, *sizes), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class TwoLooks(nn.Module):
    """An ensemble, in which a score at its position's threshold gives a probability of 0.5."""

    thresholds: Tensor
    weights: Tensor

    def __init__(
        self,
        impacts: Sequence[ImpactScorer],
        contexts: Sequence[ContextScorer],
        thresholds: Sequence[float],
        weights: Sequence[float],
        agreement: float,
    ) -> None:
        """`weights` are the positions' in the mean. Each one beyond the first adds `agreement`."""
        super().__init__()
        self.impact, self.context = joined(impacts), joined(contexts)
        self.register_buffer("thresholds", torch.tensor(thresholds))
        self.register_buffer("weights", torch.tensor(weights))
        self._agreement = agreement

    def forward(self, motion: Tensor, valid: Tensor) -> Tensor:
        heard = valid[:, 0::2]
        # Positions become rows of the batch.
        position = (0 * heard[..., :1] + torch.eye(len(POSITIONS))).flatten(0, 1)
        in_g, mask = motion[:, 0::2].flatten(0, 1) / GRAVITY, heard.flatten(0, 1)[:, None]
        near = slice(IMPACT + NEAR_IMPACT.start, IMPACT + NEAR_IMPACT.stop)
        impact = impact_features(in_g[..., near], mask[..., near], position)
        context = context_features(in_g, mask)
        scores = self.impact(*impact, position) + self.context(context, position)
        by_position = scores.mean(0).reshape(-1, len(POSITIONS))
        # A sensor that missed the impact has no say.
        share = heard[..., IMPACT - RATE_HZ : IMPACT + RATE_HZ].mean(2)
        share = (2 * share / (share.amax(1, keepdim=True) + EPSILON)).clamp(max=1) ** 4
        weights = share * self.weights
        margins = (by_position - self.thresholds).clamp(min=_LEAST_SCORE)
        mean = (margins * weights).sum(1) / (weights.sum(1) + EPSILON)
        fell = torch.sigmoid(mean + self._agreement * (share.sum(1) - 1))
        return torch.stack([1 - fell, fell], dim=1)
