"""What a link and a stream need to know about a make of sensor."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from engines.layout import Float32, Float64, Kind

# Arrival on the gateway's monotonic clock, characteristic UUID, payload.
Notification = tuple[float, str, bytes | bytearray]


class Write(NamedTuple):
    uuid: str
    data: bytes


class Burst(NamedTuple):
    """The samples of consecutive packets, on the sensor's own clock, in m/s² and °/s."""

    times: Float64
    readings: Mapping[Kind, Float32]
    # For each packet: the sensor time of its last sample, and when it reached the gateway.
    completed: Float64
    arrivals: Float64


class Driver(Protocol):
    """Decodes one sensor, across its reconnections."""

    kinds: tuple[Kind, ...]
    notify_uuids: tuple[str, ...]
    # How long after it was taken a sample may arrive before the wearer is judged without it.
    lateness_s: float
    # How long a healthy link can be quiet.
    longest_silence_s: float
    malformed: int
    # Why the sensor declined to stream, if it did.
    refusal: str | None

    def start(self) -> Sequence[Write]: ...

    def stop(self) -> Sequence[Write]: ...

    def decode(self, notifications: Iterable[Notification]) -> Sequence[Burst]:
        """Never raises, whatever the bytes. A clock restart begins a new burst."""
