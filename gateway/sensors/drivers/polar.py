"""Polar Verity Sense and H10, through Polar Measurement Data."""

import struct
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.layout import AXES, GRAVITY, KINDS, Float32, Kind
from gateway.motion.samples import all_possible
from gateway.sensors.drivers.driver import (
    BATTERY_LEVEL_UUID,
    Burst,
    Conversation,
    Driver,
    Notification,
    Payload,
    RefusalError,
    Step,
    Subscribe,
    Write,
)
from gateway.sensors.drivers.timing import LARGEST_SKEW_S, Period

SERVICE_UUID = "fb005c80-02e7-f387-1cad-8acd2d8df0c8"
CONTROL_UUID = "fb005c81-02e7-f387-1cad-8acd2d8df0c8"
DATA_UUID = "fb005c82-02e7-f387-1cad-8acd2d8df0c8"

GET_SETTINGS, START, STOP = 1, 2, 3
ACCELEROMETER, GYROSCOPE, SDK_MODE = 2, 5, 9
REPLY, STOPPED_BY_SENSOR = 0xF0, 0x01
RATE, RESOLUTION, RANGE, CHANNELS, FACTOR = 0, 1, 2, 4, 5
HEADER = struct.Struct("<BQB")

_KINDS: dict[int, Kind] = dict(zip((ACCELEROMETER, GYROSCOPE), KINDS, strict=True))
_SETTING_FORMATS = {RATE: "H", RESOLUTION: "H", RANGE: "H", 3: "I", CHANNELS: "B", FACTOR: "f"}
_STATUSES = {6: "already streaming", 10: "the MTU is too small", 13: "it is on the charger"}
_COMPRESSED = 0x80
_OUT_OF_ORDER_NS = 5_000_000_000
_MILLI_G = GRAVITY / 1000
# By measurement and frame type: the bytes of a value, and its unit in m/s² or °/s.
_FRAME_TYPES = {
    (ACCELEROMETER, 0x00): (1, _MILLI_G),
    (ACCELEROMETER, 0x01): (2, _MILLI_G),
    (ACCELEROMETER, 0x02): (3, _MILLI_G),
    (ACCELEROMETER, 0x80): (2, GRAVITY),
    (ACCELEROMETER, 0x81): (2, _MILLI_G),
    (GYROSCOPE, 0x80): (2, 1.0),
    (GYROSCOPE, 0x81): (4, 1.0),
}

Settings = dict[int, tuple[Any, ...]]


class _Frame(NamedTuple):
    measurement: int
    end_s: float
    # Since the end of the frame before.
    step_s: float | None
    arrival: float
    values: Float32
    restarted: bool


class Polar(Driver):
    advertises_as: tuple[str, ...] = ("Polar H10", "Polar Sense")
    how_to_wake = (
        "Wear an H10 on its moistened strap. Take a Verity Sense off its charger, and press its "
        "button until the side light is blue."
    )
    _wanted_kinds = KINDS
    # A Verity Sense sends a frame only when it is full, so the stiller the wearer, the later.
    lateness_s = 3.0
    longest_silence_s = 6.0
    # An H10's first frame can come 25 to 30 s after the start.
    first_data_s = 45.0

    def __init__(self) -> None:
        self._origin_ns = 0
        self._stamps: dict[int, int] = {}
        self._latest = (0, 0.0)
        self._periods = {measurement: Period() for measurement in _KINDS}
        self._factors: dict[int, float] = {}
        self._start_replies: dict[int, bytes] = {}
        self._nominal_hz = 52

    def start(self) -> Conversation:
        yield Subscribe(CONTROL_UUID)
        yield Subscribe(DATA_UUID)
        status, _ = yield from _command(GET_SETTINGS, GYROSCOPE)
        is_verity_sense = not status
        yield from _command(STOP, ACCELEROMETER)  # In case it was left running.
        if is_verity_sense:
            yield from _command(STOP, GYROSCOPE)
            # Otherwise it turns off after 10 minutes without a pulse. Old firmware refuses.
            yield from _command(START, SDK_MODE)
        started = []
        for measurement, kind in _KINDS.items():
            if kind not in self._wanted_kinds:
                continue
            status, offered = yield from _command(GET_SETTINGS, measurement)
            if not status:
                status, _ = yield from _command(START, measurement, _choose(offered))
            if not status:
                started.append(kind)
            elif measurement == ACCELEROMETER:
                raise RefusalError(_STATUSES.get(status, f"it answered status {status}"))
        self.kinds = tuple(started)
        # An H10 sends every 0.7 s.
        self.lateness_s = Polar.lateness_s if is_verity_sense else 1.3

    def stop(self) -> Conversation:
        """An H10 whose stream is left running stays awake until its battery is flat."""
        for measurement, kind in _KINDS.items():
            if kind in self.kinds:
                yield from _command(STOP, measurement)

    def decode(self, notifications: Iterable[Notification]) -> Sequence[Burst]:
        frames = []
        steps: dict[int, list[float]] = {measurement: [] for measurement in _KINDS}
        for arrival, uuid, data in notifications:
            if uuid == BATTERY_LEVEL_UUID:
                self._note_battery(data)
            elif uuid == CONTROL_UUID:
                self._note_control(data)
            elif uuid == DATA_UUID and (frame := self._frame(arrival, data)):
                if frame.step_s:
                    steps[frame.measurement].append(frame.step_s / len(frame.values))
                frames.append(frame)
        periods = {m: self._periods[m].learn(steps[m], 1 / self._nominal_hz) for m in _KINDS}
        return [_burst(frame, periods[frame.measurement]) for frame in frames]

    def _note_control(self, data: Payload) -> None:
        if data[:1] == bytes((STOPPED_BY_SENSOR,)):
            self.trouble = "it stopped the stream itself"
        elif len(data) >= 4 and data[:2] == bytes((REPLY, START)) and not data[3]:
            measurement = data[2]
            parameters = self._start_replies.pop(measurement, b"") + data[5:]
            if not _is_last(data):
                self._start_replies[measurement] = parameters[-256:]
            (self._factors[measurement], *_) = parse_settings(parameters).get(FACTOR) or (1.0,)
            self.trouble = None

    def _frame(self, arrival: float, data: Payload) -> _Frame | None:
        try:
            measurement, stamp, frame_type = HEADER.unpack_from(data)
            measurement &= 0x3F
            if measurement not in _KINDS:
                return None
            values = self._values(measurement, frame_type, bytes(data[HEADER.size :]))
        except (struct.error, ValueError, KeyError):
            self.malformed += 1
            return None
        self._nominal_hz = 52 if frame_type & _COMPRESSED else 50
        return self._timed(measurement, stamp, arrival, values)

    def _timed(
        self, measurement: int, stamp: int, arrival: float, values: Float32
    ) -> _Frame | None:
        """Both streams share a clock that never wraps, but their frames are not in its order."""
        if self._stamps.get(measurement) == stamp:
            return None
        ran_back = stamp < self._stamps.get(measurement, 0) - _OUT_OF_ORDER_NS
        skew_s = (stamp - self._latest[0]) / 1e9 - (arrival - self._latest[1])
        restarted = not self._stamps or ran_back or abs(skew_s) > LARGEST_SKEW_S
        if restarted:
            self._origin_ns, self._stamps = stamp, {}
        elif stamp < self._stamps.get(measurement, 0):
            return None
        previous, self._stamps[measurement] = self._stamps.get(measurement), stamp
        self._latest = stamp, arrival
        # Stamps are too large for a float, so they are subtracted first.
        step_s = None if previous is None else (stamp - previous) / 1e9
        return _Frame(
            measurement, (stamp - self._origin_ns) / 1e9, step_s, arrival, values, restarted
        )

    def _values(self, measurement: int, frame_type: int, body: bytes) -> Float32:
        width, unit = _FRAME_TYPES[measurement, frame_type]
        readings: NDArray[Any]
        if frame_type & _COMPRESSED:
            readings = _accumulate_deltas(body, width)
            unit *= self._factors.get(measurement, 1.0)
            if width == 4:  # These deltas are steps of a float's bit pattern.
                readings = readings.astype(np.uint32).view(np.float32)
        else:
            if not body or len(body) % (AXES * width):
                raise ValueError("not whole samples")
            readings = _signed_triples(body, 8 * width, len(body) // (AXES * width))
        with np.errstate(all="ignore"):
            values: Float32 = (readings * unit).astype(np.float32)
        if not all_possible(values):
            raise ValueError("an impossible reading")
        return values


class PolarAccelerometer(Polar):
    """Leaves a Verity Sense's gyroscope off."""

    advertises_as = ()
    kinds = _wanted_kinds = KINDS[:1]


def _burst(frame: _Frame, period_s: float) -> Burst:
    """The stamp is that of the last sample."""
    times = frame.end_s + period_s * np.arange(1 - len(frame.values), 1)
    readings = {_KINDS[frame.measurement]: frame.values}
    return Burst(times, readings, period_s, times[-1:], np.array([frame.arrival]), frame.restarted)


def _accumulate_deltas(body: bytes, seed_width: int) -> NDArray[np.int64]:
    at = AXES * seed_width
    parts = [_signed_triples(body[:at], 8 * seed_width, 1)]
    while at < len(body):
        bits, count = body[at : at + 2]
        end = at + 2 + (AXES * bits * count + 7) // 8
        parts.append(_signed_triples(body[at + 2 : end], bits, count))
        at = end
    return np.concatenate(parts).cumsum(axis=0)


def _signed_triples(packed: bytes, bits: int, count: int) -> NDArray[np.int64]:
    """Two's-complement values, packed from the lowest bit of the first byte upward."""
    if bits > 32 or 8 * len(packed) < AXES * bits * count:
        raise ValueError("a block is cut short or too wide")
    digits = np.unpackbits(
        np.frombuffer(packed, np.uint8), count=AXES * bits * count, bitorder="little"
    )
    weights = 1 << np.arange(bits, dtype=np.int64)
    weights[-1:] *= -1
    return digits.reshape(count, AXES, bits) @ weights


def _is_last(reply: Payload) -> bool:
    return len(reply) < 5 or not reply[4]


def _command(
    opcode: int, measurement: int, parameters: bytes = b""
) -> Generator[Step, list[Payload], tuple[int, Settings]]:
    """The reply's status and settings. A read of the control point may come in between."""
    header = bytes((REPLY, opcode, measurement))

    def answers(data: Payload) -> bool:
        return data.startswith(header) and len(data) > len(header)

    request = bytes((opcode, measurement)) + parameters
    heard = yield Write(CONTROL_UUID, request, until=lambda data: answers(data) and _is_last(data))
    replies = [data for data in heard if answers(data)]
    return replies[-1][3], parse_settings(b"".join(reply[5:] for reply in replies))


def parse_settings(data: bytes) -> Settings:
    """As far as they make sense: an H10 ends its start reply with a byte that is no setting."""
    settings: Settings = {}
    while len(data) >= 2 and data[0] in _SETTING_FORMATS:
        values = struct.Struct(f"<{data[1]}{_SETTING_FORMATS[data[0]]}")
        if len(data) < 2 + values.size:
            break
        settings[data[0]] = values.unpack_from(data, 2)
        data = data[2 + values.size :]
    return settings


def _choose(offered: Settings) -> bytes:
    """The rate nearest 50 Hz, and the most of everything else."""
    chosen = b""
    for setting in (RATE, RESOLUTION, RANGE, CHANNELS):
        if values := offered.get(setting):
            value = min(values, key=lambda hz: abs(hz - 50)) if setting == RATE else max(values)
            chosen += struct.pack(f"<BB{_SETTING_FORMATS[setting]}", setting, 1, value)
    return chosen
