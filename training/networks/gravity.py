"""Motion seen along and across gravity, which no way of mounting a sensor changes."""

import torch
from torch import Tensor

BRISK_TURN = 100.0  # °/s
# Large enough to survive half precision.
_TINY = 1e-4


def length(vectors: Tensor) -> Tensor:
    """B × S × 3 × R to B × S × 1 × R."""
    return torch.sqrt((vectors * vectors).sum(2, keepdim=True) + _TINY)


def window_mean(vectors: Tensor, valid: Tensor) -> Tensor:
    """The mean over the valid samples, as B × S × 3 × 1."""
    return vectors.mean(3, keepdim=True) / (valid.mean(2)[..., None, None] + _TINY)


def along_and_across(vectors: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    along = (vectors * direction).sum(2, keepdim=True)
    return along, length(vectors - along * direction)
