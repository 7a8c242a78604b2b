"""`kinegate report`: an HTML page for each wearer, from their history."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta
from pathlib import Path

from engines.storage import write_atomically
from gateway.config.calendar import day_bounds, local_time
from gateway.config.schema import CareConfig, Config
from gateway.core.labels import POSTURES, UNKNOWN
from gateway.core.suggest import require_wearer
from gateway.core.wording import duration
from gateway.storage import history
from gateway.storage.trends import (
    TREND_DAYS,
    is_telling,
    trends_at,
)
from gateway.ward.charts import timeline_chart
from gateway.ward.days import Day, age_before, days_between, recorded_span
from gateway.ward.formats import Doubtful, day_name, number, percent
from gateway.ward.log_tables import LogTables, Row, clock_synced
from gateway.ward.rendering import TEMPLATES
from gateway.ward.timeline import dominant_activities
from gateway.ward.trend_figures import trend_charts, trend_rows


def write_reports(config: Config, only: str | None, day_count: int, folder: Path) -> Iterator[Path]:
    now = time.time()
    with history.opened(config.storage.folder) as db:
        names = sorted({*config.wearers, *history.wearers_with_history(db)})
        for name in [require_wearer(only, names)] if only else names:
            html = _render_report(db, config, name, day_count, now)
            write_atomically(path := folder / f"kinegate-{name}.html", html.encode())
            yield path


def recording_report(
    db: sqlite3.Connection, wearer: str, title: str, care: CareConfig, start: float, end: float
) -> str:
    """Of a replayed recording, between two Unix times."""
    return _render(db, wearer, {"name": title, "made": None}, care, start, end, is_present=True)


def _render_report(
    db: sqlite3.Connection, config: Config, wearer: str, day_count: int, now: float
) -> str:
    care, own = config.care_for(wearer), config.wearers.get(wearer)
    made = local_time(now, care)
    name = ", ".join(filter(None, (own.name or wearer, own.room))) if own else wearer
    heading = {"name": name, "made": made if made.tzinfo else made.astimezone()}
    start = day_bounds(made.date() - timedelta(day_count - 1), care)[0]
    return _render(db, wearer, heading, care, start, now, is_present=own is not None)


def _render(
    db: sqlite3.Connection,
    wearer: str,
    heading: Mapping[str, object],
    care: CareConfig,
    asked_start: float,
    now: float,
    *,
    is_present: bool,
) -> str:
    template = TEMPLATES.get_template("report.html")
    log = history.recent_log(db, wearer, asked_start, now)
    after_age = age_before(db, wearer, now - asked_start)
    # Nobody went unmonitored before they were a wearer here, or after they left.
    first, last = recorded_span(db, wearer, after_age) or (None, 0.0)
    end = now if is_present else min(now, last)
    if not log and (first is None or end < asked_start):
        return template.render(heading, days=[])
    end = max(end, asked_start)
    start = min(end, max(asked_start, first or end))
    days, tables = days_between(db, wearer, start, end, care, after_age), LogTables(log, care)
    timeline = dominant_activities(db, wearer, [day.date for day in days], care, after_age)
    steps = [day.totals.steps for day in days if day.well_covered]
    trends = trends_at(db, wearer, care, end, age_before(db, wearer, TREND_DAYS * 86_400))
    period = local_time(start, care), local_time(end, care)
    return template.render(
        heading,
        days=days,
        start=period[0],
        starts_late=start > asked_start,
        falls=tables.count_falls(),
        not_closed=tables.count_not_closed(),
        coverage=sum(d.coverage * d.expected_s for d in days) / sum(d.expected_s for d in days),
        usual_steps=round(sum(steps) / len(steps)) if steps else None,
        alerts=tables.alerts(),
        possible_falls=tables.possible_falls(),
        timeline=timeline_chart(timeline, *period, tables.alert_times()),
        charts_by_title=trend_charts(days, trends),
        trend_rows=trend_rows(trends),
        slower_by_mps=trends["slower_by_mps"],
        day_rows=[_day_row(day) for day in reversed(days)],
        night_rows=[_night_row(day) for day in reversed(days) if day.night["coverage"]],
        unusable_sensors=tables.unusable_sensors(),
        other_events=tables.other_events(),
        clock_was_unsynced=not all(map(clock_synced, log)),
    )


def _night_row(day: Day) -> Row:
    night, name = day.night, day_name(day.date) + ("" if day.night_is_over else ", so far")
    figures = duration(night["in_bed_minutes"]), number(night["times_up"])
    return [name if is_telling(night) else Doubtful(name), percent(night["coverage"]), *figures]


def _day_row(day: Day) -> Row:
    totals, row = day.totals, [day_name(day.date), percent(day.coverage)]
    if not totals.minutes:
        return row + [""] * 7
    postures = (totals.minutes.get(label, 0) for label in POSTURES)
    durations = map(duration, (*postures, day.moving_minutes, totals.minutes.get(UNKNOWN, 0)))
    return [*row, *durations, number(totals.steps), number(totals.sit_to_stands)]
