"""The capture format: JSON Lines, one notification each."""

import json
import logging
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from engines.errors import KinegateError
from gateway.motion.samples import POSITIONS
from gateway.sensors.drivers import find_driver
from gateway.sensors.drivers.driver import Notification
from gateway.sensors.stream import Block, SensorStream

log = logging.getLogger(__name__)

_LINES_AT_ONCE = 2000
_LATEST_TIME_S = 1e10


def capture_lines(
    notifications: Iterable[Notification], origin: float, position: str, driver: str
) -> str:
    fields = (
        {
            "time": round(arrival - origin, 6),
            "uuid": uuid,
            "hex": data.hex(),
            "position": position,
            "driver": driver,
        }
        for arrival, uuid, data in notifications
    )
    return "".join(json.dumps(line) + "\n" for line in fields)


def decode_capture(path: Path, driver: str) -> Iterator[tuple[str, Block]]:
    """Each position's samples, on the capture's clock. Lines marked for another driver are left."""
    streams = {position: SensorStream(position, find_driver(driver)()) for position in POSITIONS}
    good = bad = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while lines := list(islice(file, _LINES_AT_ONCE)):
            batches: dict[str, list[Notification]] = {position: [] for position in POSITIONS}
            for line in filter(str.strip, lines):
                try:
                    position, made_by, notification = _parse(line)
                    batches[position] += [notification] * (made_by in (driver, None))
                    good += 1
                except (
                    ValueError,
                    KeyError,
                    TypeError,
                    AttributeError,
                    OverflowError,
                    RecursionError,
                ):
                    bad += 1
            for position, stream in streams.items():
                yield from ((position, block) for block in stream.decode(batches[position]))
    if not good:
        raise KinegateError(
            f"{path}: no line is a notification. Give UTF-8 JSON Lines with time, uuid and hex."
        )
    if malformed := bad + sum(stream.driver.malformed for stream in streams.values()):
        log.warning("%s: skipped %d malformed notifications", path, malformed)
    if all(stream.last_sampled == -math.inf for stream in streams.values()):
        log.warning("%s: no %s accelerations found. Is --driver right?", path, driver)


def _parse(line: str) -> tuple[str, str | None, Notification]:
    fields = json.loads(line)
    if not abs(arrival := float(fields["time"])) < _LATEST_TIME_S:
        raise ValueError("not a time in seconds")
    position = (fields.get("position") or "wrist").lower()
    return (
        position,
        fields.get("driver"),
        (arrival, fields["uuid"].lower(), bytes.fromhex(fields["hex"])),
    )
