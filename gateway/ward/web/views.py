"""What the live parts of a screen say, as frozen values. Equal values give equal HTML."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gateway.config.schema import CareConfig
from gateway.core.alerts import Alert, policy_for
from gateway.core.labels import ACTIVITIES, UNKNOWN
from gateway.core.wording import cause_text, place_text, words
from gateway.ward.formats import recent_time
from gateway.ward.home.payloads import Sensor, Status, is_time
from gateway.ward.home.state import Doubt, Resident
from gateway.ward.wording import activity_text, kind_title

# An alert that is "stranded" cannot be answered, because its gateway cannot be reached.
Tone = Literal["urgent", "stranded", "notice", "trouble"]
State = Literal["alert", "claimed", "unknown", "unmonitored", "away", "monitored"]

_DOUBTS: dict[Doubt, str] = {
    "broker": "The gateways cannot be reached",
    "gateway": "Their gateway is silent",
    "refused": "Their alerts cannot get through",
    "no_word": "No word from their gateway",
    "unreadable": "Their alerts cannot be read",
}


class Moment(NamedTuple):
    unix: float
    care: CareConfig

    def of(self, resident: Resident, iso: str | None) -> str:
        if not (iso and is_time(iso)):
            return ""
        return recent_time(max(0.0, resident.our_time(iso)), self.unix, self.care)


class Card(NamedTuple):
    """One open alert, or a fall with its `still_down`."""

    wearer: str
    incident: str
    name: str
    room: str
    kind: str
    title: str
    detail: str
    place: str
    urgency: int
    is_urgent: bool
    since: float | None
    since_text: str
    # Who is going, if anyone.
    claimed_by: str | None
    claimed_until: str
    doubt: str | None
    simulated: bool
    tone: Tone | None


class SensorView(NamedTuple):
    position: str
    battery: int | None
    is_low: bool
    # Empty while it works.
    problem: str


class Tile(NamedTuple):
    wearer: str
    name: str
    room: str
    state: State
    icon: str
    headline: str
    detail: str
    muted_until: str
    away_until: str
    sensors: tuple[SensorView, ...]
    simulated: bool


def cards_of(resident: Resident, doubt: Doubt | None, moment: Moment) -> Iterator[Card]:
    incidents: dict[str, list[Alert]] = defaultdict(list)
    for alert in resident.alerts:
        incidents[alert.incident].append(alert)
    for alerts in incidents.values():
        yield _card(resident, alerts, doubt, moment)


def tile_of(resident: Resident, doubt: Doubt | None, moment: Moment) -> Tile:
    who = resident.wearer, resident.name, resident.known.room or ""
    simulated = _is_simulated(resident)
    if doubt or not (status := resident.status):
        why = _DOUBTS[doubt or "no_word"]
        return Tile(*who, "unknown", "unknown", "Not known", why, "", "", (), simulated)
    state, icon, headline, detail = _doing(resident, status)
    if urgent := [alert for alert in resident.alerts if _is_urgent(alert)]:
        worst, is_claimed = _most_urgent(urgent), all(alert.is_claimed for alert in urgent)
        going = f"{worst.claimed_by or 'Someone'} is going" if is_claimed else ""
        detail = ". ".join(filter(None, (headline, detail, going)))
        state, icon, headline = "claimed" if is_claimed else "alert", "bell", kind_title(worst.kind)
    until = moment.of(resident, status.muted_until), moment.of(resident, status.away_until)
    low = moment.care.battery_low_percent
    sensors = tuple(_sensor(*each, low) for each in resident.sensors.items())
    return Tile(*who, state, icon, headline, detail, *until, sensors, simulated)


def room_order(room: str | None, name: str) -> list[str]:
    """Room 2 comes before room 10."""
    parts = re.split(r"([0-9]+)", f"{room or ''} {name}".casefold())
    return [part.zfill(12) if n % 2 else part for n, part in enumerate(parts)]


def _card(resident: Resident, alerts: list[Alert], doubt: Doubt | None, moment: Moment) -> Card:
    first, worst = min(alerts, key=lambda alert: alert.since), _most_urgent(alerts)
    status, is_claimed = resident.status, all(alert.is_claimed for alert in alerts)
    # A gateway that is gone cannot end a claim.
    if doubt and worst.claimed_until and is_time(worst.claimed_until):
        is_claimed &= moment.unix < resident.our_time(worst.claimed_until)
    is_muted = (
        status and (status.muted_until or status.away_until) and policy_for(worst).can_be_muted
    )
    tone: Tone = ("stranded" if doubt else "urgent") if _is_urgent(worst) else "notice"
    cause = worst.cause or first.cause
    if worst.kind == "not_monitored" and status and not doubt:
        cause = status.cause or cause
    return Card(
        wearer=resident.wearer,
        incident=first.incident,
        name=resident.known.name or worst.name or resident.wearer,
        room=resident.known.room or "",
        kind=worst.kind,
        title=kind_title(worst.kind),
        detail=cause_text(cause),
        place=_place(resident, worst.place, worst.place_sure),
        urgency=policy_for(worst).urgency,
        is_urgent=_is_urgent(worst),
        since=round(resident.our_time(first.since), 1) if is_time(first.since) else None,
        since_text=moment.of(resident, first.since),
        claimed_by=(worst.claimed_by or "Someone") if is_claimed else None,
        claimed_until=moment.of(resident, worst.claimed_until),
        doubt=_DOUBTS[doubt] if doubt else None,
        simulated=_is_simulated(resident),
        tone=None if is_claimed or is_muted else tone,
    )


def _doing(resident: Resident, status: Status) -> tuple[State, str, str, str]:
    """With an icon, a headline and a detail."""
    if status.monitored:
        icon = status.activity if status.activity in ACTIVITIES else UNKNOWN
        place = _place(resident, status.place, status.place_sure)
        return "monitored", icon, activity_text(status.activity), place
    if status.away_until:
        return "away", "away", "Away", ""
    return "unmonitored", "warning", "Not monitored", cause_text(status.cause)


def _most_urgent(alerts: list[Alert]) -> Alert:
    return max(alerts, key=lambda alert: policy_for(alert).urgency)


def _place(resident: Resident, place: str | None, is_sure: bool | None) -> str:
    is_own_room = place and place.casefold() == (resident.known.room or resident.name).casefold()
    return place_text("their room" if is_own_room else place, bool(is_sure))


def _is_urgent(alert: Alert) -> bool:
    """Someone may need help, which is also assumed of a kind that only a newer gateway knows."""
    return alert.kind not in ("not_monitored", "test")


def _is_simulated(resident: Resident) -> bool:
    return bool(resident.status and resident.status.simulated)


def _sensor(position: str, sensor: Sensor, low_percent: int) -> SensorView:
    problem = words(sensor.unusable or "") or ("" if sensor.state == "streaming" else "no signal")
    battery = sensor.battery_percent
    return SensorView(position, battery, battery is not None and battery <= low_percent, problem)
