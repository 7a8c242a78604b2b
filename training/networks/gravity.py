"""Components along and across gravity, which do not depend on a sensor's mounting."""

import torch
from torch import Tensor

TYPICAL_TURN_RATE = 100.0  # °/s
# Large enough to survive half precision.
EPSILON = 1e-4


def length(vectors: Tensor) -> Tensor:
    """… × 3 × R to … × 1 × R."""
    return torch.sqrt((vectors * vectors).sum(vectors.ndim - 2, keepdim=True) + EPSILON)


def window_mean(vectors: Tensor, valid: Tensor) -> Tensor:
    """The mean over the valid samples, as B × S × 3 × 1."""
    return vectors.mean(3, keepdim=True) / (valid.mean(2)[..., None, None] + EPSILON)


def along_and_across(vectors: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    along = (vectors * direction).sum(2, keepdim=True)
    return along, length(vectors - along * direction)
