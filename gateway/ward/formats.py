"""How pages write dates and amounts. All return plain text, which templates escape."""

from datetime import date

from gateway.config.calendar import local_time
from gateway.config.schema import CareConfig
from gateway.core.wording import duration


class Urgent(str):
    """Text that a table shows in bold red."""


class Doubtful(str):
    """The first cell of a row that rests on too little data, which a table shows in italics."""


def day_name(day: date) -> str:
    return f"{day:%a %d %b}"


def number(value: float, digits: int = 0) -> str:
    return f"{value:,.{digits}f}"


def percent(share: float) -> str:
    return f"{share:.0%}"


def short_duration(seconds: float) -> str:
    """Seconds matter in the time that it took to answer."""
    minutes, rest = divmod(round(max(0, seconds)), 60)
    if minutes >= 10 or (minutes and not rest):
        return duration(minutes)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def counted(count: float, thing: str) -> str:
    return f"{number(count)} {thing}{'' if round(count) == 1 else 's'}"


def clock_time(unix_time: float, care: CareConfig) -> str:
    return f"{local_time(unix_time, care):%H:%M}"


def full_date(unix_time: float, care: CareConfig) -> str:
    return f"{local_time(unix_time, care):%a %d %b %Y}"


def day_and_time(unix_time: float, care: CareConfig) -> str:
    return f"{full_date(unix_time, care)} {clock_time(unix_time, care)}"


def recent_time(unix_time: float, now: float, care: CareConfig) -> str:
    """With the day, unless it is within some hours of now."""
    is_near = abs(now - unix_time) < 18 * 3600
    return f"{local_time(unix_time, care):{'%H:%M' if is_near else '%a %d %b %H:%M'}}"
