"""What a wearer mostly did in each five minutes of the local day."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.config.calendar import day_bounds
from gateway.config.schema import CareConfig
from gateway.core.labels import LOCOMOTION

SLOTS_AN_HOUR = 12
SLOTS = 24 * SLOTS_AN_HOUR
UNMONITORED = -1
_MOVING_SHOWS_AFTER_S = 30.0


class Timeline(NamedTuple):
    days: list[date]
    labels: list[str]
    # Days × slots: an index into the labels, or UNMONITORED where under half was monitored.
    slots: NDArray[np.intp]


def dominant_activities(
    db: sqlite3.Connection, wearer: str, days: list[date], care: CareConfig, after_age: float = -1.0
) -> Timeline:
    query = (
        "SELECT activity, start, seconds FROM activity_intervals"
        " WHERE wearer = ? AND age > ? AND day BETWEEN ? AND ?"
    )
    rows = db.execute(query, (wearer, after_age, str(days[0]), str(days[-1])))
    return timeline_of(rows, days, care)


def timeline_of(
    intervals: Iterable[tuple[str, float, float]], days: list[date], care: CareConfig
) -> Timeline:
    """From each interval's activity, start and length."""
    # By the clock on the wall: summer time skips one hour, and squeezes two into another.
    hours = [datetime.combine(d, time(h), care.zone).timestamp() for d in days for h in range(24)]
    hours.append(day_bounds(days[-1], care)[1])
    steps = np.arange(len(days) * SLOTS + 1) / SLOTS_AN_HOUR
    edges = np.interp(steps, np.arange(len(hours)), hours)
    found: dict[str, list[float]] = defaultdict(list)
    for activity, start, length in intervals:
        found[activity] += start, length
    seconds = np.zeros((len(found) or 1, len(edges) - 1))
    for n, numbers in enumerate(found.values()):
        pairs = np.reshape(numbers, (-1, 2))
        starts, lengths = pairs[pairs[:, 0].argsort(kind="stable")].T
        before = np.cumsum(lengths) - lengths
        latest = (starts.searchsorted(edges, side="right") - 1).clip(0)
        seconds[n] = np.diff(before[latest] + (edges - starts[latest]).clip(0, lengths[latest]))
    monitored = seconds.sum(axis=0) > np.diff(edges) / 2
    for n, activity in enumerate(found):  # Most walks are short, and rest would hide them all.
        seconds[n] += 3600 * (seconds[n] >= _MOVING_SHOWS_AFTER_S) * (activity in LOCOMOTION)
    slots = np.where(monitored, seconds.argmax(axis=0), UNMONITORED)
    return Timeline(days, list(found), slots.reshape(-1, SLOTS))
