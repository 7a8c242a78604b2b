"""Listing and answering alerts, through the running daemon."""

import json
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gateway.cli.options import AsJson, By, ConfigFile, Wearer
from gateway.config.paths import SYSTEM_CONFIG
from gateway.core.events import Outcome

AlertId = Annotated[str, Argument(help="Its id, or the start of it, from `kinegate alerts`.")]
Note = Annotated[str | None, Option(help="What you found and did, in your own words.")]
_OUTCOME = Option(help="What had happened.")


def alerts(
    closed: Annotated[
        bool, Option("--closed", help="List the closed ones instead, and the logged falls.")
    ] = False,
    days: Annotated[int, Option(min=1, max=3660, help="How far back --closed goes.")] = 7,
    config: ConfigFile = SYSTEM_CONFIG,
    as_json: AsJson = False,
) -> None:
    """List the open alerts."""
    from gateway.control.carer import carer_session
    from gateway.technician.listings import alert_lines

    if closed:
        _list_closed(config, days, as_json=as_json)
        return
    with carer_session(config) as session:
        found = session.open_alerts()
    lines = [json.dumps(found)] if as_json else alert_lines(found, session.config)
    print("\n".join(lines) or "No alert is open.")


def claim(alert: AlertId, by: By = None, config: ConfigFile = SYSTEM_CONFIG) -> None:
    """Say that you are going. The alert is quiet for a few minutes, and stays open."""
    from gateway.control.carer import carer_session

    with carer_session(config) as session:
        found = session.open_alert(alert)
        session.send(found["wearer"], by, action="claim", alert=found["id"])
    minutes = session.config.care_for(found["wearer"]).claim_minutes
    print(f"You are going to {found['wearer']}. Close the alert within {minutes:g} minutes.")


def acknowledge(
    alert: AlertId,
    outcome: Annotated[
        Literal["fell", "fell_injured", "needed_help", "fine"] | None, _OUTCOME
    ] = None,
    note: Note = None,
    by: By = None,
    config: ConfigFile = SYSTEM_CONFIG,
) -> None:
    """Close an alert: it has been dealt with."""
    _close(config, alert, by, action="acknowledge", outcome=outcome, note=note)


def false_alarm(
    alert: AlertId, note: Note = None, by: By = None, config: ConfigFile = SYSTEM_CONFIG
) -> None:
    """Close an alert: nothing had happened."""
    _close(config, alert, by, action="false_alarm", note=note)


def amend(
    alert: Annotated[str, Argument(help="The start of its id, from `kinegate alerts --closed`.")],
    outcome: Annotated[Outcome | None, _OUTCOME] = None,
    note: Note = None,
    by: By = None,
    config: ConfigFile = SYSTEM_CONFIG,
) -> None:
    """Correct the outcome or the note of a closed alert. The original stays on record."""
    from gateway.control.carer import carer_session
    from gateway.technician.closed_alerts import find_alert

    with carer_session(config) as session:
        found = find_alert(session.config, alert)
        change = {"alert": found["id"], "outcome": outcome, "note": note}
        session.send(found["wearer"], by, action="amend", **change)
    print(f"Amended {found['kind']!r} for {found['wearer']}.")


def log_fall(
    wearer: Wearer,
    at: Annotated[
        datetime | None,
        Option(formats=["%H:%M", "%Y-%m-%d %H:%M"], help="In local time. Default: now."),
    ] = None,
    place: Annotated[str | None, Option(help="Where.")] = None,
    outcome: Annotated[Literal["fell", "fell_injured"], _OUTCOME] = "fell",
    note: Note = None,
    by: By = None,
    config: ConfigFile = SYSTEM_CONFIG,
) -> None:
    """Put on record a fall that no sensor saw."""
    from gateway.control.carer import carer_session

    with carer_session(config) as session:
        now = datetime.now(session.config.care_for(wearer).zone)
        when = _dated(at, now) if at else now
        happened = when.astimezone().isoformat() if at else None
        found = {"outcome": outcome, "note": note, "place": place}
        session.send(wearer, by, action="log_fall", happened=happened, **found)
    print(f"Logged a fall of {wearer} on {when:%a %d %b at %H:%M}.")


COMMANDS = (alerts, claim, acknowledge, false_alarm, amend, log_fall)


def _list_closed(config: Path, days: int, *, as_json: bool) -> None:
    from gateway.config.schema import load_config
    from gateway.technician.closed_alerts import closed_alerts
    from gateway.technician.listings import closed_lines

    found = closed_alerts(settings := load_config(config), days)
    lines = [json.dumps(found)] if as_json else closed_lines(found, settings)
    print("\n".join(lines) or "No alert was closed in that time.")


def _close(config: Path, start: str, by: str | None, **fields: object) -> None:
    from gateway.control.carer import carer_session

    with carer_session(config) as session:
        found = session.open_alert(start)
        session.send(found["wearer"], by, alert=found["id"], **fields)
    print(f"Closed {found['kind']!r} for {found['wearer']}.")


def _dated(given: datetime, now: datetime) -> datetime:
    """A time of day alone, which is parsed into 1900, is the last that has been."""
    if given.year != 1900:
        return given.replace(tzinfo=now.tzinfo)
    today = datetime.combine(now, given.time(), now.tzinfo)
    return today if today <= now else today - timedelta(days=1)
