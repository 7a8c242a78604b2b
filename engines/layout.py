"""The shape and meaning of the matrix that every model reads."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Float32 = NDArray[np.float32]
Float64 = NDArray[np.float64]

Kind = Literal["accelerometer", "gyroscope"]
KINDS: tuple[Kind, ...] = ("accelerometer", "gyroscope")
UNITS: dict[Kind, str] = {"accelerometer": "m/s^2", "gyroscope": "deg/s"}
AXES = 3
GRAVITY = 9.80665


class Sensor(NamedTuple):
    """One triple of axes. A device with an accelerometer and a gyroscope is two sensors."""

    position: str
    kind: Kind


def sensors_at(positions: Iterable[str], kinds: Iterable[Kind] = KINDS) -> tuple[Sensor, ...]:
    kinds = tuple(kinds)
    return tuple(Sensor(position, kind) for position in positions for kind in kinds)


class Layout(BaseModel):
    """S sensors × Q axes × R samples on one time grid."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sensors: tuple[Sensor, ...] = Field(min_length=1, max_length=64)
    rate_hz: float = Field(ge=5, le=200)
    samples: int = Field(ge=8, le=4096)
    frame: Literal["sensor", "upright"]

    @property
    def positions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(sensor.position for sensor in self.sensors))

    @property
    def motion_shape(self) -> tuple[int, int, int]:
        return len(self.sensors), AXES, self.samples

    @property
    def valid_shape(self) -> tuple[int, int]:
        return len(self.sensors), self.samples
