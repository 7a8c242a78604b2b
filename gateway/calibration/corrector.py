"""Corrects one sensor's samples on their way into the pipeline."""

from collections.abc import Mapping

import numpy as np

from engines.layout import KINDS, Float32, Float64, Kind
from gateway.calibration.bias_tracker import BiasTracker
from gateway.calibration.record import Calibration
from gateway.motion.directions import Vector


class Corrector:
    def __init__(self, calibration: Calibration, wearer: str, position: str) -> None:
        self.vertical: Vector | None = calibration.vertical_on(wearer, position)
        self._delay_s = calibration.delay_s
        self._biases: dict[Kind, Float32] = {}
        self._transposed: dict[Kind, Float32] = {}
        if errors := calibration.errors:
            for kind in KINDS:
                self._biases[kind] = np.array(getattr(errors, kind).bias, np.float32)
                self._transposed[kind] = np.array(getattr(errors, kind).matrix, np.float32).T.copy()
        self._tracker = BiasTracker(np.array(errors.gyroscope.bias) if errors else None)
        self._acceleration: Float32 | None = None

    def correct(
        self, times: Float64, readings: Mapping[Kind, Float32]
    ) -> tuple[Float64, Mapping[Kind, Float32]]:
        """Returns the corrected times and readings. The arguments are not changed."""
        if not len(times):
            return times, readings
        self._acceleration = acceleration = readings.get("accelerometer", self._acceleration)
        if times[-1] >= self._tracker.due and "gyroscope" in readings and acceleration is not None:
            bias = self._tracker.update(times[-1], readings["gyroscope"], acceleration)
            if bias is not None:
                self._biases["gyroscope"] = bias
        if self._biases:
            readings = {kind: self._corrected(kind, raw) for kind, raw in readings.items()}
        return (times - self._delay_s if self._delay_s else times), readings

    def _corrected(self, kind: Kind, raw: Float32) -> Float32:
        if kind not in self._biases:
            return raw
        unbiased = raw - self._biases[kind]
        return unbiased.dot(self._transposed[kind]) if self._transposed else unbiased
