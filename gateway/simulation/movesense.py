"""A simulated Movesense."""

from collections.abc import Iterator
from dataclasses import dataclass

from gateway.sensors.drivers import movesense as wire
from gateway.simulation.device import BATTERY_SERVICE, Message, SimulatedSensor

_STATUS_NOT_FOUND = 404
_RATES_HZ = {f"/Meas/IMU6/{rate}".encode(): rate for rate in (13, 26, 52, 104)}
_SERVICE = {wire.COMMAND_UUID: ("write",), wire.DATA_UUID: ("notify",)}


@dataclass
class SimulatedMovesense(SimulatedSensor):
    services = {wire.SERVICE_UUID: _SERVICE, **BATTERY_SERVICE}  # noqa: RUF012

    # Reference and rate.
    subscription: tuple[int, int] | None = None

    def write(self, uuid: str, data: bytes) -> list[Message]:
        opcode, reference, path = data[0], data[1], data[2:].rstrip(b"\0")
        status = wire.STATUS_OK
        if opcode == wire.SUBSCRIBE and path in _RATES_HZ:
            self.subscription = reference, _RATES_HZ[path]
        elif opcode == wire.UNSUBSCRIBE:
            self.subscription = None
        else:
            status = _STATUS_NOT_FOUND
        return [(wire.DATA_UUID, wire.encode_reply(reference, status))]

    def disconnect(self) -> None:
        self.subscription = None

    def notifications(self, start: float = 0.0) -> Iterator[tuple[float, Message]]:
        if self.subscription:
            reference, rate_hz = self.subscription
            for times, readings in self._batches(start, rate_hz, rate_hz // wire.PACKETS_HZ):
                clock_ms = self._clock(times[0], 1e3)
                for data in wire.encode_data(reference, clock_ms, readings[:, :3], readings[:, 3:]):
                    yield float(times[-1]), (wire.DATA_UUID, data)
