"""One wearer's alerts, falls and coverage. It stays for as long as an alert is open."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress

from gateway.care.absence import AbsenceTracker
from gateway.care.alert_book import AlertBook
from gateway.care.batteries import Batteries
from gateway.care.check_in import CheckIn
from gateway.care.command_check import COMMANDS_A_MINUTE, CommandCheck
from gateway.care.coverage import Coverage
from gateway.care.escalations import Escalations
from gateway.care.falls import EPISODE_KINDS, FallEpisodes
from gateway.care.record import CareRecord, FallEpisode, SuppressionKind
from gateway.care.staff_entries import StaffEntries
from gateway.care.standby_answers import StandbyAnswers
from gateway.care.state import WearerState
from gateway.care.wearer_signals import WearerSignals
from gateway.config.schema import CareConfig
from gateway.core.alerts import POLICIES, Alert
from gateway.core.commands import Command
from gateway.core.events import (
    ActivityChanged,
    AlertAmended,
    AlertTest,
    AllRight,
    CloseReason,
    Event,
    FallLogged,
    Help,
    NoMovement,
    NotMonitored,
    PossibleFall,
    unix_time,
)
from gateway.core.labels import UNKNOWN
from gateway.core.rate_limit import RateLimit
from gateway.core.snapshot import PipelineMemory, WearerSnapshot
from gateway.core.wall_clock import WallClock
from gateway.storage.summaries import Summary

_CLOSED_SHARED = 10
# An owner that hears the wearer too is given this long to raise the same fall.
_OWNER_SPEAKS_WITHIN_S = 3.0


class WearerCare:
    """Does no I/O. Methods return the events to publish."""

    def __init__(self, name: str, limits: CareConfig, clock: WallClock) -> None:
        self.name, self.limits, self._clock = name, limits, clock
        self.book, self.falls = AlertBook(name, clock), FallEpisodes(name)
        self.coverage, self._batteries = Coverage(name), Batteries(name)
        self._check_in = CheckIn()
        self.escalations = Escalations(self.book)
        self.signals = WearerSignals(self.book, self._check_in, self.escalations)
        # None once the wearer is no longer configured.
        self.snapshot: WearerSnapshot | None = None
        self.display_name: str | None = None
        self.room: str | None = None
        self.pipeline_memory: PipelineMemory | None = None
        # Today's as counted here, then with the other gateways' added, and what that was made of.
        self.totals: Summary | None = None
        self.site_totals: Summary | None = None
        self.summed: tuple[object, object] = (None, None)
        # Whether this gateway speaks for the wearer. If another does: which, and its cause.
        self.owned = False
        self.other_owner: tuple[str, str | None] | None = None
        self.epoch, self.candidacy_due = 0, -math.inf
        self.announced_cause: str | None = None
        self.ticked_at = -math.inf
        self._absence = AbsenceTracker()
        # Events that wait for the owner to have its say, each with the time until when.
        self._deferred: list[tuple[float, Event]] = []
        self.commands, self.refusals = CommandCheck(self.book, clock), RateLimit(COMMANDS_A_MINUTE)
        self.staff_entries, self.standby_answers = StaffEntries(name, clock), StandbyAnswers()
        # The pipeline sends this once, so one that comes during a mute waits for its end.
        self._held_back: NoMovement | None = None
        # The same for an activity that began just before we became the owner.
        self._last_activity: ActivityChanged | None = None

    @property
    def is_finished(self) -> bool:
        return not (
            self.snapshot or self.book.alerts or self._deferred or self.falls.awaits_still_down
        )

    @property
    def unsaved(self) -> bool:
        parts = self.book, self.falls, self.staff_entries, self.escalations
        return any(part.unsaved for part in parts)

    def about(self, event: Event) -> dict[str, object]:
        """Who and where, as far as that is known. Where they are now says nothing of the past."""
        is_past = isinstance(event, AlertAmended | FallLogged)
        location = self.snapshot.location if self.snapshot and not is_past else None
        place = location.payload(self._clock.offset) if location else {}
        return {"name": self.display_name, **place} if self.display_name else place

    def state(self, gateway: str, cause: str | None) -> WearerState:
        seen = self.snapshot or WearerSnapshot(self.name, cause)
        owner, cause = self.other_owner or (gateway, cause)
        return WearerState(
            self.name,
            self.display_name,
            self.room,
            seen.location,
            owner,
            cause,
            UNKNOWN if cause else seen.activity,
            () if cause in ("stalled", "stopped") else seen.positions,
            seen.labels,
            seen.sensors,
            self.book.alerts,
            {kind: suppression.end for kind, suppression in self.book.suppressions.items()},
            self.site_totals,
        )

    def receive(self, event: Event, now: float) -> list[Event]:
        """From a sensor. Whoever owns the wearer, an event that calls for a carer gets out."""
        if isinstance(event, AllRight):
            return self._pass_on(event)
        if isinstance(event, Help):
            self._check_in.take_back_answers()
        if self._check_in.has_settled(event):
            return []
        if self.limits.check_in:
            self._check_in.observe(event, now)
        if not self.other_owner:
            return self._admit(event, now)
        if (policy := POLICIES.get(event.event_type)) and not policy.can_be_muted:
            if event.event_type in EPISODE_KINDS and self.other_owner[1] is None:
                self._deferred.append((now + _OWNER_SPEAKS_WITHIN_S, event))
                return []
            return self._admit(event, now)
        if isinstance(event, ActivityChanged):
            self._last_activity = event
        return [event] if isinstance(event, PossibleFall) else []

    def apply(self, command: Command, now: float) -> list[Event]:
        """For a command that was not refused."""
        if command.closes_alert and command.alert:
            is_false = command.action == "false_alarm"
            reason: CloseReason = "false_alarm" if is_false else "acknowledged"
            closed = self.book.close(command.alert, reason, now, command)
            self.falls.observe(closed)
            return [closed]
        if command.action == "claim" and command.alert:
            return self.book.claim(command.alert, command.by, now, 60 * self.limits.claim_minutes)
        if command.action == "amend":
            return [self.staff_entries.amend(command, now)]
        if command.action == "log_fall":
            logged = self.staff_entries.log_fall(command, now)
            self.book.note_logged_fall(logged.id)
            return [logged]
        if command.action == "test":
            return self._admit(AlertTest(self.name, now, command.by), now)
        if command.action == "back":
            self.book.end_suppressions("mute", "away")
            return []
        kind: SuppressionKind = "away" if command.action == "away" else "mute"
        return self.book.suppress(kind, command, now)

    def tick(self, now: float, cause: str | None) -> list[Event]:
        """The events that time alone brings. All but the deferred ones are the owner's to send."""
        self.book.expire_suppressions(now)
        self.book.date_again()
        self.falls.drop_old(now)
        location = self.snapshot and self.snapshot.location
        if location and not cause:
            self.book.correct_place(location)
        due = [event for until, event in self._deferred if now >= until]
        self._deferred = [entry for entry in self._deferred if now < entry[0]]
        if not self.owned:
            self.coverage.reset()
            return self._admit_all(due, now)
        due += [self._last_activity] if self._last_activity and not cause else []
        self._last_activity = None
        due += self.falls.update(now, self.snapshot, self.limits.still_down_seconds)
        events = self._admit_all(due, now) + self.book.tick(now, 60 * self.limits.repeat_minutes)
        return events + self._admit_all(self._check_monitoring(now, cause), now)

    def has_returned(self, now: float, cause: str | None) -> bool:
        """Whether an absence has just ended, because the wearer came back and stayed."""
        if not (self.owned and (away := self.book.suppressions.get("away"))):
            self._absence = AbsenceTracker()
            return False
        self._absence.update(now, monitored=cause is None)
        if self._absence.is_out(now):
            self.book.note_departure()
        if returned := (away.has_left and self._absence.is_settled_in(now)):
            self.book.end_suppressions("away")
        return returned

    def adopt(self, alerts: Iterable[Alert], now: float) -> list[Alert]:
        """Take on alerts that the broker lists but no candidacy holds. Returns the new ones."""
        adopted = self.book.adopt(alerts, now)
        for alert in adopted:
            if alert.kind in EPISODE_KINDS:
                time = now
                with suppress(ValueError, OverflowError):
                    time = self._clock.within_last_hour(unix_time(alert.since), now)
                self.falls.merge([FallEpisode(alert.id, time)])
        return adopted

    def record(self, now: float) -> CareRecord:
        held = self._held_back
        held_back = held and (held.time - now, held.minutes, held.posture, held.cause)
        falls, entries = self.falls.record(now), self.staff_entries.latest
        more = {"falls": falls, "held_back": held_back, "staff_entries": entries}
        escalations = self.escalations.record(now)
        return self.book.record(now).model_copy(update={**more, "escalations": escalations})

    def shared_record(self, now: float, open_elsewhere: Collection[str]) -> CareRecord:
        """Of what has ended, only the latest, and what another gateway has yet to learn of."""
        record = self.record(now)
        ended = {*list(record.closed)[-_CLOSED_SHARED:], *open_elsewhere}
        closed = {key: closing for key, closing in record.closed.items() if key in ended}
        falls = [episode for episode in record.falls if episode.is_active or episode.id in ended]
        return record.model_copy(update={"closed": closed, "falls": falls})

    def merge(self, record: CareRecord, made_at: float, *, from_elsewhere: bool = False) -> None:
        self.falls.merge_record(record, made_at, self.book.closed, foreign=from_elsewhere)
        self.escalations.merge(record.escalations, made_at)
        self.book.merge(record, made_at)
        self.staff_entries.merge(record.staff_entries)
        if record.held_back and self.book.suppressions and not self._held_back:
            time, minutes, posture, cause = record.held_back
            self._held_back = NoMovement(self.name, made_at + time, minutes, posture, cause)

    def mark_saved(self, now: float) -> None:
        """What was worth saving is worth sharing too."""
        self.book.unsaved = self.falls.unsaved = self.staff_entries.unsaved = False
        self.escalations.unsaved = False
        self.candidacy_due = now

    def _pass_on(self, answer: AllRight) -> list[Event]:
        answers = self._check_in.answer(answer)
        for each in answers:
            self.book.note_all_right(each.fall)
        return [*answers]

    def _admit_all(self, events: Iterable[Event], now: float) -> list[Event]:
        return [each for event in events for each in self._admit(event, now)]

    def _admit(self, event: Event, now: float) -> list[Event]:
        if self.book.holds_back(event):
            if isinstance(event, NoMovement):
                self._held_back, self.book.unsaved = event, True
            return []
        if self.falls.was_raised_elsewhere(event):
            return []
        self.falls.observe(event)
        return self.book.admit(event, now, self.about(event))

    def _check_monitoring(self, now: float, cause: str | None) -> list[Event]:
        snapshot, coverage, muted = self.snapshot, self.coverage, bool(self.book.suppressions)
        if not snapshot or (muted and cause):
            coverage.reset()
            return []
        # The alert may be from before a restart.
        coverage.reported |= any(a.kind == NotMonitored.event_type for a in self.book.alerts)
        events = coverage.update(now, cause, 60 * self.limits.not_monitored_minutes)
        if muted:
            return events
        events += self._batteries.update(now, snapshot.sensors, self.limits.battery_low_percent)
        if self._held_back and cause in (None, "not_worn"):
            events += [self._held_back] if snapshot.motionless else []
            self._held_back, self.book.unsaved = None, True
        return events
