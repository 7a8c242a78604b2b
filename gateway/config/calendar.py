"""Local days and nights, summer time included."""

from datetime import date, datetime, time, timedelta
from time import tzname

from gateway.config.schema import CareConfig


def lacks_time_zone(care: CareConfig) -> bool:
    """A board whose zone was never set is on UTC."""
    return not care.timezone and set(tzname) == {"UTC"}


def local_time(unix_time: float, care: CareConfig) -> datetime:
    return datetime.fromtimestamp(unix_time, care.zone)


def day_bounds(day: date, care: CareConfig) -> tuple[float, float]:
    start, end = (datetime.combine(day + timedelta(n), time(), care.zone) for n in (0, 1))
    return start.timestamp(), end.timestamp()


def night_bounds(day: date, care: CareConfig) -> tuple[float, float]:
    """Of the night that begins on this day."""
    morning = day + timedelta(care.night_until < care.night_from)
    start = datetime.combine(day, care.night_from, care.zone)
    return start.timestamp(), datetime.combine(morning, care.night_until, care.zone).timestamp()


def is_night(moment: datetime, care: CareConfig) -> bool:
    after, before = moment.time() >= care.night_from, moment.time() < care.night_until
    return after and before if care.night_from <= care.night_until else after or before
