"""Adds up the small turns that a gyroscope measures."""

import numpy as np

from engines.layout import Float64

# Takes a vector to the matrix of its cross product. `np.cross` costs far more on a few rows.
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def attitudes(turns: Float64) -> Float64:
    """N rotation vectors, in radians, to N × 3 × 3: from the axes after each to the first axes."""
    steps = np.empty((len(turns), 4))
    angles = lengths(turns) + 1e-12
    steps[:, 0], steps[:, 1:] = np.cos(angles / 2), turns * (np.sin(angles / 2) / angles)[:, None]
    # The running product of those quaternions, each as two complex numbers: a + bj.
    a, b = 1 + 0j, 0j
    products: list[complex] = []
    for c, d in steps.view(complex).tolist():
        a, b = a * c - b * d.conjugate(), a * d + b * c.conjugate()
        products += a, b
    quaternions = np.array(products).view(float).reshape(-1, 4)
    cross = crossing(quaternions[:, 1:])
    matrices: Float64 = np.eye(3) + 2 * (quaternions[:, :1, None] * cross + cross @ cross)
    return matrices


def crossing(vectors: Float64) -> Float64:
    """For each vector, the matrix of its cross product."""
    matrices: Float64 = (vectors @ _CROSS).reshape(-1, 3, 3)
    return matrices


def lengths(vectors: Float64) -> Float64:
    sizes: Float64 = np.sqrt(np.einsum("ri,ri->r", vectors, vectors))
    return sizes
