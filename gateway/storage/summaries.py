"""What the daemon publishes of each wearer's history: today, the latest night and the trends."""

from collections.abc import Container, Iterator, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from gateway.config.calendar import local_time, night_bounds
from gateway.config.schema import CareConfig
from gateway.storage.nights import Night, nightly_totals
from gateway.storage.store import Store
from gateway.storage.totals import Totals, daily_totals
from gateway.storage.trends import TREND_DAYS, Trends, trends_at

_DAY_S = 86_400
_TRENDS_EVERY_S = 3 * 3600


class Summary(NamedTuple):
    today: Totals
    night: Night
    trends: Trends | None

    def payload(self) -> dict[str, object]:
        return self.today._asdict() | {"night": self.night, "trends": self.trends}


class Summaries:
    """Used on the database's thread."""

    def __init__(self) -> None:
        # By wearer: the day and the time at which they were worked out.
        self._trends: dict[str, tuple[date, float, Trends]] = {}

    def keep_only(self, wearers: Container[str]) -> None:
        self._trends = {name: kept for name, kept in self._trends.items() if name in wearers}

    def read(
        self, store: Store, wearers: Mapping[str, CareConfig], now: float, offset: float
    ) -> Iterator[tuple[str, Summary]]:
        """Alerts wait for the same thread, so a call works out one wearer's trends at most."""
        moment, after, has_time = now + offset, store.age_before_today(now), True
        for name, care in wearers.items():
            today = local_time(moment, care).date()
            kept = self._trends.get(name)
            is_due = not kept or kept[0] != today or now - kept[1] >= _TRENDS_EVERY_S
            if is_due and has_time:
                trends = trends_at(store.db, name, care, moment, after - TREND_DAYS * _DAY_S)
                kept = self._trends[name] = today, now, trends
                has_time = False
            evening = today if night_bounds(today, care)[0] <= moment else today - timedelta(1)
            (totals,) = daily_totals(store.db, name, [today], care, moment, after)
            (night,) = nightly_totals(store.db, name, [evening], care, moment, after)
            yield name, Summary(totals, night, kept[2] if kept else None)
