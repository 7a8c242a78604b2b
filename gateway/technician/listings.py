"""The wearers and their alerts as lines for a terminal, in each wearer's local time."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from gateway.config.calendar import local_time
from gateway.config.schema import CareConfig, Config
from gateway.core.events import unix_time
from gateway.core.wording import duration, place_phrase

_ID_SHOWN = 8


def alert_lines(alerts: Iterable[Mapping[str, Any]], config: Config) -> list[str]:
    rows = []
    for alert in alerts:
        care = config.care_for(alert["wearer"])
        rows.append(
            (
                alert["id"][:_ID_SHOWN],
                _local(alert["since"], care),
                _age(alert["since"]),
                _who(alert["wearer"], alert),
                f"{alert['kind']} ({alert['cause']})" if alert["cause"] else alert["kind"],
                _where(alert),
                _going(alert, care),
            )
        )
    return _columns(rows)


def closed_lines(alerts: Iterable[Mapping[str, Any]], config: Config) -> list[str]:
    rows = [
        (
            alert["id"][:_ID_SHOWN],
            _local(alert["since"], config.care_for(alert["wearer"])),
            alert["wearer"],
            alert["kind"],
            (alert["outcome"] or alert["reason"] or "") + " (amended)" * bool(alert["corrections"]),
            alert["by"] or "",
            " ".join((alert["note"] or "").split()),
        )
        for alert in alerts
    ]
    return _columns(rows)


def status_lines(wearers: Mapping[str, Any], config: Config) -> list[str]:
    rows = []
    for name, wearer in wearers.items():
        status, care = wearer["status"], config.care_for(name)
        is_ours = status["gateway"] == config.gateway
        seen = status["activity"] if is_ours else f"on {status['gateway']}"
        notes = [f"ALERT: {alert['kind']}" for alert in wearer["alerts"]]
        notes += [
            f"{word} until {_local(until, care)}"
            for word in ("muted", "away")
            if (until := status[f"{word}_until"])
        ]
        rows.append(
            (
                _who(name, status),
                "monitored" if status["monitored"] else "NOT MONITORED",
                status["cause"] or seen,
                _where(status),
                ", ".join(_sensor(*each) for each in wearer["sensors"].items() if is_ours),
                "; ".join(notes),
            )
        )
    return _columns(rows)


def _local(iso: str, care: CareConfig) -> str:
    """A date from another gateway may be anything."""
    try:
        return f"{local_time(unix_time(iso), care):%a %d %b %H:%M}"
    except (ValueError, OverflowError):
        return iso


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Control characters are left out, since the text may have come from the broker."""
    cells = [["".join(filter(str.isprintable, cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell))
            for cell, width in zip(row, widths, strict=True)
            if width
        ).rstrip()
        for row in cells
    ]


def _age(iso: str) -> str:
    try:
        return f"{duration((time.time() - unix_time(iso)) // 60)} ago"
    except (ValueError, OverflowError):
        return ""


def _who(wearer: str, about: Mapping[str, Any]) -> str:
    return f"{wearer} ({about['name']})" if about.get("name") else wearer


def _where(about: Mapping[str, Any]) -> str:
    return place_phrase(about.get("place"), bool(about.get("place_sure")))


def _going(alert: Mapping[str, Any], care: CareConfig) -> str:
    if not (until := alert.get("claimed_until")):
        return ""
    return f"{alert.get('claimed_by', 'someone')} is going; quiet until {_local(until, care)[-5:]}"


def _sensor(position: str, health: Mapping[str, Any]) -> str:
    if health["state"] != "streaming" or health["unusable"]:
        return f"{position} {health['unusable'] or health['state']}"
    battery = health["battery_percent"]
    return position if battery is None else f"{position} {battery} %"
