"""One wearer's care state as it is stored, and as gateways share it.

Times in seconds count from the moment at which the record was made.
"""

import random
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from gateway.core.alerts import Alert
from gateway.core.events import AlertClosed, CloseReason, Outcome

Seconds = Annotated[float, Field(ge=-1e9, le=1e9)]
SuppressionKind = Literal["mute", "away"]
# An episode only ever moves forward through these.
Stage = Literal["down", "still_down", "got_up", "false_alarm"]


def next_version(version: float) -> float:
    """The whole part counts changes, and a random fraction breaks a tie between gateways."""
    return version // 1 + 1 + random.random()


class OpenAlert(NamedTuple):
    alert: Alert
    time: Seconds
    # Of the clock that dated `alert.since`.
    clock_quality: int


class Closing(NamedTuple):
    """How an alert was closed. A logged fall, and one closed by 0.1.0, have only a reason."""

    reason: CloseReason
    alert: Alert | None = None
    by: str | None = None
    # The id and the time of the `alert_closed` event.
    event_id: str = ""
    at: str = ""
    outcome: Outcome | None = None
    note: str | None = None
    claimed_by: str | None = None
    claimed_at: str | None = None

    def event(self, wearer: str, time: float, alert: Alert) -> AlertClosed:
        head = wearer, time, alert.id, alert.kind, alert.cause, self.reason, self.by, alert.since
        found = self.outcome, self.note, self.claimed_by, self.claimed_at
        return AlertClosed(*head, *found, id=self.event_id)

    def payload(self, wearer: str, alert: Alert) -> dict[str, object]:
        """Of the event that was published for it."""
        return self.event(wearer, 0.0, alert).payload(0.0) | {"time": self.at}


class Claim(NamedTuple):
    """A carer's "I am going". `unix_end` is known if it was made while the clock was right."""

    by: str | None
    # Dates, as they are published. The first is of the alert's first claim.
    first_at: str
    until: str
    end: Seconds
    unix_end: float | None
    version: float
    has_lapsed: bool = False


class StaffEntry(NamedTuple):
    # When it was written.
    made: str
    event: dict[str, Any]


class Suppression(NamedTuple):
    """A mute or an absence. `unix_end` is known if it was set while the clock was right."""

    end: Seconds
    unix_end: float | None
    # Whether the wearer has been out of sight since it was set.
    has_left: bool = False


class FallEpisode(NamedTuple):
    """It has the id and the time of the event that began it."""

    id: str
    time: Seconds
    stage: Stage = "down"
    # The reason for which its alert was closed.
    answer: str | None = None

    @property
    def is_active(self) -> bool:
        """Whether `still_down` may still come, or its alert is open."""
        return self.stage == "down" or self.answer is None


class Told(NamedTuple):
    """The latest message that a step's service has accepted."""

    # Counts the step's messages.
    number: int
    at: Seconds
    stage: Literal["open", "claimed", "closed"]
    # The ids of all that the step has heard of.
    alerts: tuple[str, ...]
    place: str | None = None
    claimed_by: str | None = None


class Escalation(NamedTuple):
    """Of one alert, or of a fall and its `still_down`."""

    began: Seconds
    alerts: tuple[str, ...]
    # By the step's name.
    told: dict[str, Told]
    ended: Seconds | None = None


class CoverageTimers(NamedTuple):
    """Seconds counted while a daemon ran, so they carry over a restart as they are."""

    outage_s: Seconds = 0.0
    in_gaps_s: Seconds = 0.0


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class CareRecord(_Model):
    """Two of these merge to the same result in any order."""

    open: list[OpenAlert] = []
    closed: dict[str, Closing] = {}
    falls: list[FallEpisode] = []
    suppressions: dict[SuppressionKind, Suppression] = {}
    suppressions_version: float = 0.0
    claims: dict[str, Claim] = {}
    staff_entries: dict[str, StaffEntry] = {}
    escalations: dict[str, Escalation] = {}
    notified_at: Seconds = -1e9
    reminders: int = 0
    # A `no_movement` that waits for the end of a mute: its time, minutes, posture and cause.
    held_back: tuple[Seconds, int, str, str | None] | None = None


class SharedNight(_Model):
    date: str
    in_bed_minutes: int
    times_up: int
    coverage: float


class SharedTotals(_Model):
    day: str
    minutes: dict[str, float]
    steps: int
    sit_to_stands: int
    speed_mps: float | None = None
    speed_minutes: float = 0.0
    night: SharedNight | None = None


class Candidacy(_Model):
    """What one gateway tells the others of one wearer."""

    # Why that gateway is not monitoring them, or None.
    cause: str | None = Field(max_length=64)
    # The owner keeps its own above every other.
    epoch: int = Field(ge=0)
    # Unix time, if that gateway's clock knows the hour.
    made_at: float | None
    clock_synced: bool = False
    record: CareRecord
    coverage: CoverageTimers = CoverageTimers()
    outage_reported: bool = False
    # What that gateway itself has counted today.
    totals: SharedTotals | None = None
    pipeline: dict[str, Any] | None = None

    @property
    def is_configured(self) -> bool:
        return self.cause != "removed"
