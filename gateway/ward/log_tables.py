"""A wearer's log of events and commands as rows of text, the latest first."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from gateway.config.calendar import local_time
from gateway.config.schema import CareConfig
from gateway.core.alerts import EMERGENCY_KINDS
from gateway.core.events import unix_time
from gateway.core.wording import duration, outcome_text, place_phrase, words
from gateway.storage.incidents import LOGGED_FALL, Incident, incidents_in
from gateway.ward.formats import Urgent, clock_time, day_and_time, percent, short_duration
from gateway.ward.wording import statement_text

Entry = dict[str, Any]
Row = list[str]

_OTHER_KINDS = (
    *("up_at_night", "sitting_long", "battery_low", "got_up", "all_right"),
    *("mute", "away", "back"),
)
_DETAILS: dict[str, Callable[[Any], str]] = {
    "position": words,
    "percent": "{}%".format,
    "minutes": duration,
    "seconds_down": lambda seconds: f"after {duration(seconds / 60)}",
    "by": "by {}".format,
}


class LogTables:
    def __init__(self, log: Sequence[Entry], care: CareConfig) -> None:
        """`log` has the oldest entry first."""
        self._log, self._care = log, care
        self._incidents = incidents_in(log)[::-1]

    def count_falls(self) -> int:
        return sum(incident.counts_as_fall for incident in self._incidents)

    def count_not_closed(self) -> int:
        return sum(len(incident.open_alerts) for incident in self._incidents)

    def alert_times(self) -> list[tuple[datetime, str]]:
        incidents = (each for each in self._incidents if each.kind != "test")
        return [(local_time(each.time, self._care), each.kind) for each in incidents]

    def alerts(self) -> list[Row]:
        return [self._incident_row(incident) for incident in self._incidents]

    def possible_falls(self) -> list[Row]:
        """Those that no `fall` followed."""
        confirmed = {fall.get("possible_fall") for fall in self._of_kind("fall")}
        return [
            [self._when(entry), words(entry.get("cause") or ""), _confidence(entry)]
            for entry in self._of_kind("possible_fall")
            if entry["id"] not in confirmed
        ]

    def unusable_sensors(self) -> list[Row]:
        rows = []
        next_change: dict[str, Entry] = {}
        for entry in self._of_kind("sensor_unusable", "sensor_usable"):
            position = entry["position"]
            if _kind(entry) == "sensor_unusable":
                later = next_change.get(position)
                back = _between(entry, later) if later and _kind(later) == "sensor_usable" else ""
                rows.append([self._when(entry), words(position), words(entry["cause"]), back])
            next_change[position] = entry
        return rows

    def other_events(self) -> list[Row]:
        return [
            [self._when(entry), words(_kind(entry)), _details(entry)]
            for entry in self._of_kind(*_OTHER_KINDS)
        ]

    def _of_kind(self, *kinds: str) -> list[Entry]:
        return [entry for entry in reversed(self._log) if _kind(entry) in kinds]

    def _incident_row(self, incident: Incident) -> Row:
        def after(time: float | None) -> str:
            return "" if time is None else short_duration(time - incident.time)

        title = _joined(": ", words(incident.kind), words(incident.cause or ""))
        place = place_phrase(incident.place, incident.place_sure)
        title = _joined(", ", title, "still down" if incident.still_down_at else "", place)
        ending = outcome_text(incident.outcome).lower() or words(incident.reason or "")
        return [
            self._dated(incident.time, is_synced=incident.clock_synced),
            Urgent(title) if incident.kind in (*EMERGENCY_KINDS, LOGGED_FALL) else title,
            Urgent(_joined("; ", ending, "not closed")) if incident.open_alerts else ending,
            incident.closed_by or "",
            after(incident.closed_at),
            _joined(", ", after(incident.claimed_at), incident.claimed_by),
            "\n".join(self._notes(incident)),
        ]

    def _notes(self, incident: Incident) -> Iterator[str]:
        """Where there is more to tell than one outcome and note, all that was said."""
        if len(incident.statements) > 1 or incident.corrections or incident.kind == LOGGED_FALL:
            for said in incident.statements:
                when = day_and_time(said.time, self._care)
                yield _joined(". ", when, statement_text(said), said.note)
        elif incident.note:
            yield incident.note
        if told := [f"{step} {clock_time(time, self._care)}" for time, step in incident.notified]:
            yield f"Notified: {', '.join(told)}"

    def _when(self, entry: Entry) -> str:
        return self._dated(unix_time(entry["time"]), is_synced=clock_synced(entry))

    def _dated(self, time: float, *, is_synced: bool) -> str:
        return f"{day_and_time(time, self._care)}{'' if is_synced else ' *'}"


def clock_synced(entry: Entry) -> bool:
    return bool(entry.get("clock_synced", True))


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))


def _kind(entry: Entry) -> str:
    """An event's type, or a command's action."""
    return str(entry.get("event_type") or entry.get("action"))


def _between(earlier: Entry, later: Entry) -> str:
    return duration((unix_time(later["time"]) - unix_time(earlier["time"])) / 60)


def _confidence(entry: Entry) -> str:
    return "" if entry.get("confidence") is None else percent(entry["confidence"])


def _details(entry: Entry) -> str:
    return " ".join(
        show(entry[key]) for key, show in _DETAILS.items() if entry.get(key) is not None
    )
