"""One wearer's open alerts, and what carers have said about them."""

import math
import uuid
from collections.abc import Callable, Iterable, Mapping

from gateway.care.claims import Claims
from gateway.care.record import (
    CareRecord,
    Closing,
    OpenAlert,
    Suppression,
    SuppressionKind,
    next_version,
)
from gateway.core.alerts import EMERGENCY_KINDS, POLICIES, Alert, AlertPolicy, policy_for
from gateway.core.commands import Command
from gateway.core.events import (
    AlertClaimed,
    AlertClosed,
    BatteryLow,
    ClaimLapsed,
    CloseReason,
    Event,
    NotMonitored,
    Reminder,
    SittingLong,
    StillDown,
    UpAtNight,
    iso_time,
)
from gateway.core.radios import Location
from gateway.core.wall_clock import ClockQuality, WallClock

# They open no alert, and mute and away hold them back too.
_NOTICES = (BatteryLow, SittingLong, UpAtNight)
_CLOSED_REMEMBERED = 500
# The record is saved whole at each change, so older closings go without their alert and note.
_CLOSED_IN_FULL = 30
_PLACE_CORRECTED_FOR_S = 120.0
_DAY_S = 86_400.0
_CALL_AGAIN_AFTER_S = 60.0
_UNCLAIMED = dict.fromkeys(("claimed_by", "claimed_at", "claimed_until"))


class AlertBook:
    """Applies the alert policies. Methods return the events to publish."""

    def __init__(self, wearer: str, clock: WallClock) -> None:
        self._wearer, self._clock = wearer, clock
        self._open: dict[str, OpenAlert] = {}
        # The last to close, so that no old copy of one reopens it.
        self.closed: dict[str, Closing] = {}
        self.suppressions: dict[SuppressionKind, Suppression] = {}
        self._suppressions_version = 0.0
        self._claims = Claims(clock)
        self._notified_at = self._placed_at = -math.inf
        self._reminders = 0
        self.unsaved = False

    @property
    def alerts(self) -> tuple[Alert, ...]:
        return tuple(self._claims.shown_on(entry.alert) for entry in self._open.values())

    @property
    def has_forgotten_closings(self) -> bool:
        return len(self.closed) >= _CLOSED_REMEMBERED

    def holds_back(self, event: Event) -> bool:
        policy = POLICIES.get(event.event_type)
        can_be_muted = policy.can_be_muted if policy else isinstance(event, _NOTICES)
        return can_be_muted and bool(self.suppressions)

    def admit(self, event: Event, now: float, about: Mapping[str, object]) -> list[Event]:
        """The event, and the closing of any alert that it ends. One that it opens gets `about`."""
        if event.id in self.closed or event.id in self._open:
            return []
        policy = POLICIES.get(event.event_type)
        if policy and policy.is_call and any(a.kind == event.event_type for a in self.alerts):
            # A new id would make the buttons on the carers' phones useless.
            first = self._most_urgent_audible()
            is_due = now - self._notified_at >= _CALL_AGAIN_AFTER_S
            return [self._remind_of(first, now)] if first and is_due else []
        events = [event]
        events += self._close_where(
            lambda p: p.resolved_by and p.resolved_by(event), "resolved", now
        )
        if policy:
            if not policy.is_fall:
                events += self._close_where(lambda other: other is policy, "replaced", now)
            alert = Alert(
                id=event.id,
                kind=event.event_type,
                since=iso_time(event.time + self._clock.offset),
                cause=event.cause if isinstance(event, NotMonitored) else None,
                fall=event.fall if isinstance(event, StillDown) else None,
            )
            alert = alert.model_copy(update=about)
            self._open[event.id] = OpenAlert(alert, event.time, self._clock.quality)
            self.unsaved, self._notified_at, self._reminders = True, now, 0
        return events

    def claim(self, alert_id: str, by: str | None, now: float, seconds: float) -> list[Event]:
        """Whoever goes to a fall goes to its open `still_down` too, and the other way round."""
        incident, self.unsaved = self._open[alert_id].alert.incident, True
        events: list[Event] = []
        for alert in self.alerts:
            if alert.incident == incident:
                until = self._claims.add(alert.id, by, now, seconds).until
                events.append(AlertClaimed(self._wearer, now, alert.id, alert.kind, by, until))
        return events

    def close(
        self, alert_id: str, reason: CloseReason, now: float, answer: Command | None = None
    ) -> AlertClosed:
        alert, claim = self._open[alert_id].alert, self._claims.get(alert_id)
        closing = Closing(
            reason, alert, None, str(uuid.uuid4()), iso_time(now + self._clock.offset)
        )
        if answer:
            outcome = answer.outcome if reason == "acknowledged" else None
            closing = closing._replace(by=answer.by, outcome=outcome, note=answer.note)
        if claim:
            closing = closing._replace(claimed_by=claim.by, claimed_at=claim.first_at)
        self._remember_closed({alert_id: closing})
        return closing.event(self._wearer, now, alert)

    def note_logged_fall(self, event_id: str) -> None:
        """It opens no alert, and can be amended like a closed one."""
        self._remember_closed({event_id: Closing("acknowledged")})

    def note_all_right(self, alert_id: str | None) -> None:
        """The alert stays open, and shows what the wearer said."""
        if entry := self._open.get(alert_id or ""):
            noted = entry.alert.model_copy(update={"cause": "says_all_right"})
            self._open[noted.id], self.unsaved = entry._replace(alert=noted), True

    def suppress(self, kind: SuppressionKind, command: Command, now: float) -> list[Event]:
        seconds = 60 * (command.minutes or 0)
        unix_end = now + seconds + self._clock.offset if self._clock.synced else None
        self._set_suppressions({**self.suppressions, kind: Suppression(now + seconds, unix_end)})
        return self._close_where(
            lambda p: kind == "away" and p.closed_by_away, "away", now, command
        )

    def note_departure(self) -> None:
        if (away := self.suppressions.get("away")) and not away.has_left:
            self._set_suppressions({**self.suppressions, "away": away._replace(has_left=True)})

    def end_suppressions(self, *kinds: SuppressionKind) -> None:
        self._set_suppressions({k: s for k, s in self.suppressions.items() if k not in kinds})

    def expire_suppressions(self, now: float) -> None:
        for kind, (end, unix_end, _) in list(self.suppressions.items()):
            if self._clock.has_reached(end, unix_end, now):
                del self.suppressions[kind]
                self.unsaved = True

    def tick(self, now: float, repeat_s: float) -> list[Event]:
        if not self._open:
            return []
        events: list[Event] = [
            self.close(alert.id, "expired", now)
            for alert, time, _ in list(self._open.values())
            if now - time >= (policy_for(alert).expires_after_s or math.inf)
        ]
        events += self._close_duplicates(now)
        for key, claim in self._claims.lapse(now).items():
            events.append(ClaimLapsed(self._wearer, now, key, self._open[key].alert.kind, claim.by))
            self.unsaved, self._notified_at = True, -math.inf
        first = self._most_urgent_audible()
        if first and now - self._notified_at >= self._time_between_reminders(first, repeat_s):
            events.append(self._remind_of(first, now))
        return events

    def date_again(self) -> None:
        """Corrects the `since` of alerts that a worse clock dated."""
        for alert, time, quality in list(self._open.values()):
            if quality < self._clock.quality:
                dated = alert.model_copy(update={"since": iso_time(time + self._clock.offset)})
                self._open[alert.id] = OpenAlert(dated, time, self._clock.quality)
                self.unsaved = True

    def correct_place(self, location: Location) -> None:
        """A place found just after a call for a carer is better than the one that it began with."""
        for alert, time, quality in list(self._open.values()):
            is_since = time < location.time <= time + _PLACE_CORRECTED_FOR_S
            if is_since and location.time > self._placed_at and not policy_for(alert).can_be_muted:
                placed = alert.model_copy(update=location.payload(self._clock.offset))
                self._open[alert.id], self.unsaved = OpenAlert(placed, time, quality), True
        self._placed_at = location.time

    def adopt(self, alerts: Iterable[Alert], now: float) -> list[Alert]:
        """Take on alerts of which nothing more is known. Returns the new ones."""
        known = self._open.keys() | self.closed.keys()
        # Nothing would end a claim that came with them.
        new = [alert.model_copy(update=_UNCLAIMED) for alert in alerts if alert.id not in known]
        for alert in new:
            self._open[alert.id], self.unsaved = OpenAlert(alert, now, ClockQuality.SYNCED), True
        return new

    def withdraw(self, alert_id: str) -> None:
        """Closes an alert that nobody has been told of."""
        if alert_id in self._open:
            self._remember_closed({alert_id: Closing("false_alarm")})

    def record(self, now: float) -> CareRecord:
        return CareRecord.model_construct(
            open=[entry._replace(time=entry.time - now) for entry in self._open.values()],
            closed=dict(self.closed),
            suppressions={k: s._replace(end=s.end - now) for k, s in self.suppressions.items()},
            suppressions_version=self._suppressions_version,
            claims=self._claims.record(now),
            notified_at=max(-_DAY_S, self._notified_at - now),
            reminders=self._reminders,
        )

    def merge(self, record: CareRecord, made_at: float) -> None:
        """A closing always wins, and so does the later change of a mute or an absence."""
        for alert, time, quality in record.open:
            own = self._open.get(alert.id)
            is_newer = not own or _news(alert, quality) > _news(own.alert, own.clock_quality)
            if is_newer and alert.id not in self.closed:
                self._open[alert.id] = OpenAlert(alert, made_at + time, quality)
                self.unsaved = True
        self._remember_closed({k: c for k, c in record.closed.items() if k not in self.closed})
        if record.suppressions_version > self._suppressions_version:
            self._suppressions_version, self.unsaved = record.suppressions_version, True
            items = record.suppressions.items()
            self.suppressions = {kind: s._replace(end=made_at + s.end) for kind, s in items}
        claims = {key: claim for key, claim in record.claims.items() if key in self._open}
        self.unsaved |= self._claims.merge(claims, made_at)
        if made_at + record.notified_at > self._notified_at:
            self._notified_at, self._reminders = made_at + record.notified_at, record.reminders

    def _remember_closed(self, closings: Mapping[str, Closing]) -> None:
        if closings:
            kept = list({**self.closed, **closings}.items())[-_CLOSED_REMEMBERED:]
            self.closed = {
                key: each._replace(alert=None, note=None) if each.alert else each
                for key, each in kept[:-_CLOSED_IN_FULL]
            } | dict(kept[-_CLOSED_IN_FULL:])
            self._open = {key: entry for key, entry in self._open.items() if key not in closings}
            self._claims.keep_only(self._open)
            self.unsaved = True

    def _set_suppressions(self, suppressions: dict[SuppressionKind, Suppression]) -> None:
        self._suppressions_version = next_version(self._suppressions_version)
        self.suppressions, self.unsaved = suppressions, True

    def _close_duplicates(self, now: float) -> list[Event]:
        """Gateways that were cut off from each other may each have opened one of a kind."""
        newest = {x.alert.kind: x for x in sorted(self._open.values(), key=_age_order)}
        return [
            self.close(entry.alert.id, "replaced", now)
            for entry in list(self._open.values())
            if not policy_for(entry.alert).is_fall and entry is not newest[entry.alert.kind]
        ]

    def _most_urgent_audible(self) -> Alert | None:
        audible = (
            alert
            for alert in self.alerts
            if not (alert.is_claimed or (self.suppressions and policy_for(alert).can_be_muted))
        )
        return max(audible, key=lambda alert: policy_for(alert).urgency, default=None)

    def _time_between_reminders(self, alert: Alert, repeat_s: float) -> float:
        """It starts short again with each new fall or call, and when a claim lapses."""
        policy = policy_for(alert)
        sounding_since = max(
            max(time, self._claims.lapsed_at(other.id))
            for other, time, _ in self._open.values()
            if other.id == alert.id or other.kind in EMERGENCY_KINDS
        )
        slowed = policy.repeat_share * (self._notified_at - sounding_since)
        return max(repeat_s * policy.repeat_factor, min(slowed, policy.longest_repeat_s))

    def _remind_of(self, alert: Alert, now: float) -> Reminder:
        self._notified_at, self._reminders = now, self._reminders + 1
        return alert.reminder(self._wearer, now, len(self._open), self._reminders)

    def _close_where(
        self,
        applies: Callable[[AlertPolicy], object],
        reason: CloseReason,
        now: float,
        answer: Command | None = None,
    ) -> list[Event]:
        return [
            self.close(a.id, reason, now, answer) for a in self.alerts if applies(policy_for(a))
        ]


def _age_order(entry: OpenAlert) -> tuple[str, str]:
    """The same on every gateway."""
    return entry.alert.since, entry.alert.id


def _news(alert: Alert, clock_quality: int) -> tuple[str, str, int]:
    """Of two copies of one alert, the later has the greater."""
    return alert.cause or "", alert.place_time or "", clock_quality
