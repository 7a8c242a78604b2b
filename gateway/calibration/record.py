"""The stored form of a sensor's calibration."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator, model_validator

from engines.layout import AXES, KINDS, UNITS, Float64, Kind
from gateway.motion.directions import Vector

FORMAT = 1
LONGEST_DELAY_S = 0.25
# No fit that passes comes near these. A file beyond them is damaged, and could hide a fall.
_LARGEST_MATRIX_ERROR = 0.25
_LARGEST_BIAS: dict[Kind, float] = {"accelerometer": 3.0, "gyroscope": 30.0}


class _StoredModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Correction(_StoredModel):
    """corrected = matrix · (raw − bias)."""

    unit: str
    matrix: tuple[Vector, Vector, Vector]
    bias: Vector

    @classmethod
    def of(
        cls, kind: Kind, matrix: Float64 | None = None, bias: Float64 | None = None
    ) -> "Correction":
        """The matrix defaults to the identity, and the bias to zero."""
        return cls(
            unit=UNITS[kind],
            matrix=(np.eye(AXES) if matrix is None else matrix).round(6).tolist(),
            bias=(np.zeros(AXES) if bias is None else bias).round(5).tolist(),
        )

    def apply(self, raw: Float64) -> Float64:
        corrected: Float64 = (raw - np.array(self.bias)) @ np.array(self.matrix).T
        return corrected


class SensorErrors(_StoredModel):
    """The corrections that `calibrate sensor` measured."""

    measured: AwareDatetime
    accelerometer: Correction
    gyroscope: Correction

    @model_validator(mode="after")
    def _plausible(self) -> "SensorErrors":
        for kind in KINDS:
            correction: Correction = getattr(self, kind)
            if correction.unit != UNITS[kind]:
                raise ValueError(f"the {kind}'s unit must be {UNITS[kind]}")
            if (
                np.abs(correction.matrix - np.eye(AXES)).max() > _LARGEST_MATRIX_ERROR
                or np.abs(correction.bias).max() > _LARGEST_BIAS[kind]
            ):
                raise ValueError(f"the {kind}'s correction is too large to be true")
        return self


class Placement(_StoredModel):
    """From `calibrate wearer`. `vertical` points up, in the sensor's corrected axes."""

    wearer: str
    position: str
    vertical: Vector

    @field_validator("vertical")
    @classmethod
    def _unit_length(cls, vertical: Vector) -> Vector:
        if not math.isclose(math.hypot(*vertical), 1, abs_tol=1e-3):
            raise ValueError("its length must be 1")
        return vertical


class Calibration(_StoredModel):
    """One version of a calibration. It is complete, whichever command measured each part."""

    format: Literal[1] = 1
    address: str
    version: int = Field(default=0, ge=0)
    saved: AwareDatetime | None = None
    made_by: Literal["sensor", "wearer", "rollback"] | None = None
    # The version that a rollback from this one brings back; 0 is no calibration.
    previous: int = Field(default=0, ge=0)
    errors: SensorErrors | None = None
    placement: Placement | None = None
    delay_s: Annotated[float, Field(ge=0, le=LONGEST_DELAY_S)] | None = None

    @property
    def measurements(self) -> tuple[SensorErrors | None, Placement | None, float | None]:
        return self.errors, self.placement, self.delay_s

    def vertical_on(self, wearer: str, position: str) -> Vector | None:
        placed = self.placement
        same = placed and (placed.wearer, placed.position) == (wearer, position)
        return placed.vertical if placed and same else None
