"""The interface of a back end, and its verification against a bundle's probes."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from engines.bundle import Bundle
from engines.errors import EngineError
from engines.layout import Float32

EXACT_TOLERANCE = 1e-3


class Engine(Protocol):
    def infer(self, motion: Float32, valid: Float32) -> Float32:
        """Map B × S × Q × R motion and its B × S × R mask to B × K probabilities."""

    def close(self) -> None: ...


def infer_in_parts(
    infer: Callable[[Float32, Float32], Float32], motion: Float32, valid: Float32, most: int
) -> Float32:
    """For a back end that takes only so many windows at once."""
    parts = [slice(n, n + most) for n in range(0, len(motion), most)]
    return np.concatenate([infer(motion[part], valid[part]) for part in parts])


def verify(
    engine: Engine, bundle: Bundle, tolerance: float = EXACT_TOLERANCE, batch: int = 1
) -> float:
    """Return the largest error on the bundle's probes, or raise if it is too large.

    The probes run together and one at a time, because a graph can be right at one batch size only.
    """
    motion, valid, expected = probes = bundle.probes
    alone = [engine.infer(m[None], v[None])[0] for m, v in zip(motion, valid, strict=True)]
    many = probes.repeated(max(batch, len(motion)))
    errors = (
        np.array(alone) - expected,
        engine.infer(many.motion, many.valid) - many.probabilities,
    )
    error = float(np.abs(np.concatenate(errors)).max())
    if not error <= tolerance:  # Written so that NaN fails.
        raise EngineError(
            f"model bundle {bundle.folder}: the expected outputs were not reproduced "
            f"(off by {error:.2g}, allowed {tolerance:g})"
        )
    return error
