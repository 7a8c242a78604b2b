"""Arithmetic on single directions, for which plain Python is faster than NumPy."""

import math
from collections.abc import Sequence

Vector = tuple[float, float, float]


def unit(x: float, y: float, z: float) -> Vector:
    size = math.hypot(x, y, z)
    return x / size, y / size, z / size


def towards(start: Vector, end: Vector, share: float) -> Vector:
    """The direction this share of the way from one to the other."""
    (x, y, z), (to_x, to_y, to_z) = start, end
    return unit(x + share * (to_x - x), y + share * (to_y - y), z + share * (to_z - z))


def cosine(a: Sequence[float], b: Sequence[float]) -> float:
    """Of the angle between two vectors of any length. It is 0 if either has none."""
    return (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) / (math.hypot(*a) * math.hypot(*b) or 1.0)
