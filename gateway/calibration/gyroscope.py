"""Fits a gyroscope's scales to full turns, and checks them against gravity."""

from collections.abc import Mapping, Sequence

import numpy as np

from engines.layout import AXES, Float64
from gateway.calibration.record import Correction
from gateway.calibration.turns import FULL_TURN, Move
from gateway.motion.attitudes import attitudes

_MOST_MOVES, _LONGEST_MOVE_S = 24, 10.0
_SCALE_STEP = 0.01
# In radians. A residual of 20° is a knock or a clipped reading, not a scale error.
_LEAST_RESIDUAL, _LARGEST_RESIDUAL, _LEAST_LEVERAGE = 0.01, 0.35, 0.7
_FEWEST_MOVES = 4
_LEAST_DISAGREEMENT, _STANDARD_ERRORS = 0.02, 3.0


def fit_scales(turns: Mapping[int, Move]) -> Float64:
    """Each turn's whole angle must come to 360°, however tilted. An axis with no turn keeps 1."""
    scales, axes = np.ones(AXES), list(turns)
    if axes:
        squares = np.array([(t.degrees / t.whole_turns / FULL_TURN) ** 2 for t in turns.values()])
        scales[axes] = np.sqrt(1 + np.linalg.solve(squares[:, axes], 1 - squares.sum(axis=1)))
    return scales


def scale_errors_by_gravity(
    moves: Sequence[Move], scales: Float64, accelerometer: Correction
) -> Float64:
    """For each axis, the relative scale error that gravity clearly shows, or else 0.

    A turn that stops short looks just like a gyroscope that reads low. But the gyroscope must
    also carry the direction of gravity from each pose to the next.
    """
    trials = scales * (1 + _SCALE_STEP * np.eye(AXES + 1, AXES, k=-1))
    residuals = []
    for move in moves:
        if move.before and move.after and move.end - move.start < _LONGEST_MOVE_S:
            ups = accelerometer.apply(np.array([move.before.acceleration, move.after.acceleration]))
            before, after = ups / np.linalg.norm(ups, axis=1, keepdims=True)
            if before @ after < 0.9:
                turned = [attitudes(np.radians(move.steps) * trial)[-1] for trial in trials]
                residual = before @ np.array(turned) - after
                residuals += [residual] * bool(np.linalg.norm(residual[0]) < _LARGEST_RESIDUAL)
        if len(residuals) == _MOST_MOVES:
            break
    if len(residuals) < _FEWEST_MOVES:
        return np.zeros(AXES)
    stacked = np.hstack(residuals)
    jacobian = (stacked[1:] - stacked[0]).T / _SCALE_STEP
    # The small ridge leaves an axis that no move turned about undecided.
    covariance = np.linalg.inv(jacobian.T @ jacobian + 1e-6 * np.eye(AXES))
    change = -covariance @ jacobian.T @ stacked[0]
    variance = ((stacked[0] + jacobian @ change) ** 2).sum() / (2 * len(residuals) - AXES)
    uncertainty = _STANDARD_ERRORS * np.sqrt(
        max(variance, _LEAST_RESIDUAL**2) * covariance.diagonal()
    )
    turned_enough = covariance.diagonal() < _LEAST_LEVERAGE**-2
    return np.where(
        turned_enough & (np.abs(change) > _LEAST_DISAGREEMENT + uncertainty), change, 0.0
    )
