"""Alerts, which stay open until they are dealt with, and the policy for each kind."""

from collections.abc import Callable
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from gateway.core.events import ActivityChanged, Event, Monitored, Reminder
from gateway.core.labels import ON_FOOT


class Alert(BaseModel):
    """It has the id and the type of the event that opened it."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(min_length=1, max_length=64)
    kind: str = Field(max_length=64)
    since: str = Field(max_length=64)
    cause: str | None = Field(default=None, max_length=64)
    # The rest is as in events: the wearer's display name, and where they were.
    name: str | None = Field(default=None, max_length=64)
    place: str | None = Field(default=None, max_length=64)
    place_sure: bool | None = None
    place_time: str | None = Field(default=None, max_length=64)
    # For a `still_down`, the id of its fall.
    fall: str | None = Field(default=None, max_length=64)
    # While a claim holds: who is going, when the alert was first claimed, and when it lapses.
    claimed_by: str | None = Field(default=None, max_length=200)
    claimed_at: str | None = Field(default=None, max_length=64)
    claimed_until: str | None = Field(default=None, max_length=64)

    @property
    def is_claimed(self) -> bool:
        return self.claimed_until is not None

    @property
    def incident(self) -> str:
        """An id that a fall and its `still_down` share."""
        return self.fall or self.id

    def reminder(self, wearer: str, time: float, open_alerts: int, number: int) -> Reminder:
        about = self.id, self.kind, self.cause, self.since
        return Reminder(wearer, time, *about, open_alerts, number)


ALERT_LIST = TypeAdapter(list[Alert])


class AlertPolicy(NamedTuple):
    # Reminders name the open alert with the highest.
    urgency: int
    # The time between the first reminders, as a multiple of `care.repeat_minutes`.
    repeat_factor: int = 1
    # Later it is this share of the time unanswered, up to a limit. Phones take only so many a day.
    repeat_share: float = 0.2
    longest_repeat_s: float = 1800.0
    # Whether mute and away hold it back.
    can_be_muted: bool = False
    # Whether the wearer may be on the floor. Each such alert stands by itself; any other replaces
    # the last of its kind.
    is_fall: bool = False
    # Whether the wearer asked for it. A further call joins the open one.
    is_call: bool = False
    # Besides a carer's answer, these close it.
    resolved_by: Callable[[Event], bool] | None = None
    closed_by_away: bool = False
    expires_after_s: float | None = None


def _is_walking(event: Event) -> bool:
    return isinstance(event, ActivityChanged) and event.activity in ON_FOOT


def _is_monitored(event: Event) -> bool:
    return isinstance(event, Monitored)


POLICIES = {
    "still_down": AlertPolicy(urgency=7, is_fall=True),
    "help": AlertPolicy(urgency=6, is_call=True),
    "fall": AlertPolicy(urgency=5, is_fall=True),
    "impact_then_silence": AlertPolicy(urgency=4, is_fall=True),
    "no_movement": AlertPolicy(
        urgency=3,
        repeat_share=0.4,
        longest_repeat_s=3600.0,
        can_be_muted=True,
        resolved_by=_is_walking,
    ),
    "not_monitored": AlertPolicy(
        urgency=2,
        repeat_factor=15,
        repeat_share=1.0,
        longest_repeat_s=4 * 3600.0,
        can_be_muted=True,
        resolved_by=_is_monitored,
        closed_by_away=True,
    ),
    "test": AlertPolicy(urgency=1, expires_after_s=600),
}
# The most urgent first.
ALERT_KINDS = tuple(sorted(POLICIES, key=lambda kind: -POLICIES[kind].urgency))
FALL_KINDS = tuple(kind for kind in ALERT_KINDS if POLICIES[kind].is_fall)
# The wearer waits for someone to come.
EMERGENCY_KINDS = tuple(k for k in ALERT_KINDS if POLICIES[k].is_fall or POLICIES[k].is_call)


def policy_for(alert: Alert) -> AlertPolicy:
    """An unknown kind, handed over by a newer gateway, is treated as the most urgent."""
    return POLICIES.get(alert.kind, POLICIES[ALERT_KINDS[0]])
