"""Movesense, through its GATT SensorData Protocol."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from engines.layout import AXES, KINDS, Float32
from gateway.motion.samples import LARGEST_READING
from gateway.sensors.drivers.driver import Burst, Notification, Write

SERVICE_UUID = "34802252-7185-4d5d-b431-630e7050e8f0"
COMMAND_UUID = "34800001-7185-4d5d-b431-630e7050e8f0"
DATA_UUID = "34800002-7185-4d5d-b431-630e7050e8f0"

SUBSCRIBE, UNSUBSCRIBE = 1, 2
REPLY, DATA, CONTINUATION = 1, 2, 3
STATUS_OK = 200

_REFERENCE = 99
_HEADER = struct.Struct("<BBI")
_REPLY = struct.Struct("<BBH")
_SAMPLE_BYTES = 24
_FIRST_PART_BYTES = 152
_CLOCK_WRAP_MS = 2**32
# Further ahead than this, a stamp that has passed zero is a reboot and not a wrap.
_LONGEST_STEP_MS = 3_600_000
_LARGEST_RATE_ERROR = 0.2


class _Packet(NamedTuple):
    start_s: float
    arrival: float
    body: bytes | bytearray


class Movesense:
    kinds = KINDS
    notify_uuids: tuple[str, ...] = (DATA_UUID,)
    lateness_s = 0.5
    longest_silence_s = 3.0

    def __init__(self, rate_hz: int = 52) -> None:
        self._rate_hz = rate_hz
        self._period_s = 1 / rate_hz
        self._periods_seen = 0
        self._clock_ms: int | None = None
        self._first_part: bytes | bytearray = b""
        self.malformed = 0
        self.refusal: str | None = None

    def start(self) -> Sequence[Write]:
        path = f"/Meas/IMU6/{self._rate_hz}".encode()
        return [Write(COMMAND_UUID, bytes((SUBSCRIBE, _REFERENCE)) + path)]

    def stop(self) -> Sequence[Write]:
        return [Write(COMMAND_UUID, bytes((UNSUBSCRIBE, _REFERENCE)))]

    def decode(self, notifications: Iterable[Notification]) -> Sequence[Burst]:
        runs: list[list[_Packet]] = []
        for arrival, _, data in notifications:
            whole = self._reassemble(data)
            if whole and (packet := self._packet(arrival, whole)):
                last = runs[-1][-1] if runs else None
                if last and last.start_s < packet.start_s and len(last.body) == len(packet.body):
                    runs[-1].append(packet)
                else:
                    runs.append([packet])
        return [burst for run in runs if (burst := self._burst(run))]

    def _reassemble(self, data: bytes | bytearray) -> bytes | bytearray | None:
        """A whole data packet, once there is one."""
        if len(data) >= _REPLY.size and data[0] == REPLY:
            _, reference, status = _REPLY.unpack_from(data)
            if reference == _REFERENCE:
                self.refusal = None if status == STATUS_OK else f"status {status}"
            return None
        first, self._first_part = self._first_part, b""
        if first and data[:2] == bytes((CONTINUATION, first[1])):
            return first + data[2:]
        self.malformed += bool(first)
        if len(data) <= _HEADER.size or data[0] != DATA:
            self.malformed += 1
        elif len(data) == _FIRST_PART_BYTES:
            self._first_part = data
        else:
            return data
        return None

    def _packet(self, arrival: float, data: bytes | bytearray) -> _Packet | None:
        count, rest = divmod(len(data) - _HEADER.size, _SAMPLE_BYTES)
        if rest:
            self.malformed += 1
            return None
        _, _, clock_ms = _HEADER.unpack_from(data)
        if self._clock_ms is not None:
            step_ms = (clock_ms - self._clock_ms) % _CLOCK_WRAP_MS
            if step_ms == 0:
                return None  # BlueZ can deliver a notification twice.
            if step_ms < _LONGEST_STEP_MS:
                clock_ms = self._clock_ms + step_ms
                self._learn_period(step_ms / 1000 / count)
        self._clock_ms = clock_ms
        return _Packet(clock_ms / 1000, arrival, data[_HEADER.size :])

    def _learn_period(self, period_s: float) -> None:
        """The true rate can be some percent off the nominal one. A longer step is a lost packet."""
        if abs(period_s * self._rate_hz - 1) < _LARGEST_RATE_ERROR:
            self._periods_seen = min(self._periods_seen + 1, 200)
            self._period_s += (period_s - self._period_s) / self._periods_seen

    def _burst(self, packets: list[_Packet]) -> Burst | None:
        starts, arrivals, bodies = zip(*packets, strict=True)
        values = np.frombuffer(b"".join(bodies), "<f4").reshape(len(packets), len(KINDS), -1, AXES)
        possible = (np.abs(values) <= LARGEST_READING).all(axis=(1, 2, 3))
        if not possible.all():
            self.malformed += int((~possible).sum())
            sound = [packet for packet, keep in zip(packets, possible, strict=True) if keep]
            return self._burst(sound) if sound else None
        times = np.add.outer(starts, self._period_s * np.arange(values.shape[2]))
        readings = {kind: values[:, i].reshape(-1, AXES) for i, kind in enumerate(KINDS)}
        return Burst(times.ravel(), readings, times[:, -1], np.array(arrivals))


def encode_reply(reference: int, status: int) -> bytes:
    return _REPLY.pack(REPLY, reference, status)


def encode_data(reference: int, clock_ms: int, acceleration: Float32, rate: Float32) -> list[bytes]:
    """The one or two notifications that carry these samples."""
    body = np.array([acceleration, rate], "<f4").tobytes()
    packet = _HEADER.pack(DATA, reference, clock_ms % _CLOCK_WRAP_MS) + body
    first, rest = packet[:_FIRST_PART_BYTES], packet[_FIRST_PART_BYTES:]
    return [first, bytes((CONTINUATION, reference)) + rest] if rest else [first]
