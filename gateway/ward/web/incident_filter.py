"""Which incidents a manager has asked for, read from the address."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from engines.errors import KinegateError
from gateway.config.calendar import day_bounds
from gateway.config.schema import CareConfig
from gateway.core.wording import OUTCOMES
from gateway.storage.incidents import FALL_OUTCOMES
from gateway.storage.ward.queries import NO_OUTCOME, Selection

# They are about the equipment, and far outnumber the rest.
TECHNICAL_KINDS = ("not_monitored", "test")
OUTCOME_CHOICES = {"": "Any", "falls": "Fell, hurt or not", **OUTCOMES, NO_OUTCOME: "None recorded"}
_USUAL_DAYS = 30


class IncidentFilter(NamedTuple):
    first: date
    last: date
    resident: str
    outcome: str
    with_technical: bool

    @classmethod
    def of(cls, query: Mapping[str, str], today: date) -> "IncidentFilter":
        last = _date(query.get("to"), today)
        first = _date(query.get("from"), last - timedelta(_USUAL_DAYS - 1))
        if first > last:
            raise KinegateError("The first day is after the last.")
        if (outcome := query.get("outcome", "")) not in OUTCOME_CHOICES:
            raise KinegateError("There is no such outcome.")
        return cls(first, last, query.get("resident", ""), outcome, bool(query.get("technical")))

    def selection(self, care: CareConfig) -> Selection:
        start, end = day_bounds(self.first, care)[0], day_bounds(self.last, care)[1]
        outcomes = FALL_OUTCOMES if self.outcome == "falls" else [self.outcome] * bool(self.outcome)
        left_out = () if self.with_technical else TECHNICAL_KINDS
        return Selection(start, end, self.resident, left_out, outcomes)

    def query(self, **more: object) -> str:
        values = {"from": self.first, "to": self.last, "resident": self.resident}
        values |= {"outcome": self.outcome, "technical": int(self.with_technical)}
        return urlencode({key: value for key, value in (values | more).items() if value})


def _date(text: str | None, default: date) -> date:
    try:
        day = date.fromisoformat(text) if text else default
    except ValueError as error:
        raise KinegateError("Write a date like 2027-01-31.") from error
    if not 1971 <= day.year < 2200:
        raise KinegateError("Choose a date between 1971 and 2199.")
    return day
