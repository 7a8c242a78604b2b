"""A simulated WitMotion, with the factory's 10 Hz until it is told otherwise."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gateway.sensors.drivers import witmotion as wire
from gateway.simulation.device import Message, SimulatedSensor

_PER_COUNT = np.repeat((wire.ACCELERATION_PER_COUNT, wire.RATE_PER_COUNT), 3)
_SERVICE = {wire.DATA_UUID: ("notify",), wire.COMMAND_UUID: ("write", "write-without-response")}


@dataclass
class SimulatedWitMotion(SimulatedSensor):
    services = {wire.SERVICE_UUID: _SERVICE}  # noqa: RUF012

    rate_code: int = 6
    centivolts: int = 393
    unlocked: bool = False

    def write(self, uuid: str, data: bytes) -> list[Message]:
        register, value = struct.unpack("<2xBH", data)
        self.unlocked |= (register, value) == (wire.UNLOCK, wire.UNLOCK_KEY)
        if register == wire.RATE and self.unlocked:
            self.rate_code = value
        if register != wire.READ:
            return []
        content = self.centivolts if value == wire.BATTERY else self.rate_code
        return [(wire.DATA_UUID, wire.REGISTERS + struct.pack("<Hh14x", value, content))]

    def disconnect(self) -> None:
        self.unlocked = False

    def notifications(self, start: float = 0.0) -> Iterator[tuple[float, Message]]:
        rate_hz = wire.RATES_HZ[self.rate_code]
        for times, readings in self._batches(start, rate_hz, rate_hz // wire.BATCHES_HZ or 1):
            counts = np.rint(readings / _PER_COUNT).clip(-32768, 32767).astype("<i2")
            frames = b"".join(wire.MOTION + sample.tobytes() + bytes(6) for sample in counts)
            yield float(times[-1]), (wire.DATA_UUID, frames)
