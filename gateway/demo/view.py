"""What the demo's subscriber shows. It knows only what comes from the broker."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from gateway.core.events import unix_time
from gateway.core.labels import FALL, UNKNOWN

# The wearer, the last part of the topic, and the payload.
Show = Callable[[str, str, str], None]

_EVENTS_SHOWN = 10
_WEARERS_SHOWN = 12


@contextmanager
def view(notice: str, titles: Mapping[str, str], *, as_json: bool) -> Iterator[Show]:
    """JSON Lines if asked for, a live panel in a terminal, and plain lines elsewhere."""
    console = Console()
    if as_json or not console.is_terminal:
        print(notice, file=sys.stderr)

        def print_event(wearer: str, leaf: str, payload: str) -> None:
            if leaf == "event" and as_json:
                print(payload, flush=True)
            elif leaf == "event":
                whose = [titles[wearer]] if len(titles) > 1 else []
                print(*_cells(json.loads(payload)), *whose, sep="  ", flush=True)

        yield print_event
        return
    if len(titles) > 1:
        with Live(home := HomePanel(notice, titles), console=console, refresh_per_second=2):
            yield home.show
        return
    with Live(panel := DemoPanel(notice), console=console, refresh_per_second=4):
        yield lambda _, leaf, payload: panel.show(leaf, payload)


def _cells(event: dict[str, Any]) -> list[str]:
    moment = datetime.fromtimestamp(unix_time(event["time"]), timezone.utc).astimezone()
    remark = event.get("cause") or (f"{event['confidence']:.0%}" if "confidence" in event else "")
    if "steps" in event:
        speed = f" at {event['speed_mps']} m/s" if "speed_mps" in event else ""
        remark = f"{event['steps']} steps{speed}"
    return [f"{moment:%H:%M:%S}", event.get("activity", event["event_type"]), remark]


class DemoPanel:
    def __init__(self, notice: str) -> None:
        self._notice = notice
        self._activity = UNKNOWN
        self._status = "waiting for the gateway"
        self._alerts: list[str] = []
        self._events: deque[list[str]] = deque(maxlen=_EVENTS_SHOWN)

    def show(self, leaf: str, payload: str) -> None:
        if leaf == "activity":
            self._activity = payload
        elif leaf == "event":
            self._events.append(_cells(json.loads(payload)))
        elif leaf == "alerts":
            self._alerts = [alert["kind"] for alert in json.loads(payload)]
        elif leaf == "status":
            status = json.loads(payload)
            heard = f"monitored: {', '.join(status['positions'])}"
            self._status = heard if status["monitored"] else f"not monitored: {status['cause']}"

    def __rich__(self) -> Panel:
        events = Table("Time", "Event", "Confidence", box=None, pad_edge=False)
        for cells in self._events.copy():
            events.add_row(*map(Text, cells), style="bold red" if cells[1] == FALL else None)
        alerts = f"\nOpen until acknowledged: {', '.join(self._alerts)}" if self._alerts else ""
        now = Text.assemble(
            "\n",
            (self._activity.upper(), "bold cyan"),
            "   ",
            self._status,
            (alerts, "bold red"),
            "\n",
        )
        return _framed(Group(Text(self._notice, "yellow"), now, events))


class HomePanel:
    """A line for each wearer, those with open alerts first."""

    def __init__(self, notice: str, titles: Mapping[str, str]) -> None:
        self._notice, self._titles = notice, titles
        self._doing = dict.fromkeys(titles, ("waiting for the gateway", ""))
        self._alerts = dict.fromkeys(titles, "")

    def show(self, wearer: str, leaf: str, payload: str) -> None:
        if leaf == "alerts":
            self._alerts[wearer] = ", ".join(alert["kind"] for alert in json.loads(payload))
        elif leaf == "status":
            status = json.loads(payload)
            doing = status["activity"] if status["monitored"] else "not monitored"
            self._doing[wearer] = doing, status["place"] or ""

    def __rich__(self) -> Panel:
        table = Table("Wearer", "Activity", "Place", "Open alerts", box=None, pad_edge=False)
        for name in sorted(self._titles, key=lambda name: not self._alerts[name])[:_WEARERS_SHOWN]:
            cells = self._titles[name], *self._doing[name], self._alerts[name]
            table.add_row(*map(Text, cells), style="bold red" if self._alerts[name] else None)
        more = len(self._titles) - _WEARERS_SHOWN
        rest = [Text(f"and {more} more")] if more > 0 else []
        return _framed(Group(Text(f"{self._notice}\n", "yellow"), table, *rest))


def _framed(body: Group) -> Panel:
    return Panel(body, title="kinegate demo", subtitle="Ctrl-C stops", width=78)
