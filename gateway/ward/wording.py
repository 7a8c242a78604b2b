"""The pages' words for alerts, activities and incidents."""

from gateway.core.wording import cause_text, outcome_text, reason_text, words
from gateway.storage.incidents import LOGGED_FALL, Incident, Statement
from gateway.ward.formats import counted, short_duration

_KINDS = {
    "still_down": "Still down after a fall",
    "help": "Call for help",
    "impact_then_silence": "Impact, then no signal",
    "test": "Test alert",
    LOGGED_FALL: "Fall, logged by hand",
}
_ACTIVITIES = {
    "lying": "Lying down",
    "stairs_up": "Going upstairs",
    "stairs_down": "Going downstairs",
    "unknown": "Activity unclear",
}


def kind_title(kind: str) -> str:
    return _KINDS.get(kind) or words(kind).capitalize()


def activity_text(activity: str) -> str:
    return _ACTIVITIES.get(activity) or words(activity).capitalize()


def incident_title(incident: Incident) -> str:
    return kind_title(incident.kind) + (", still down" if incident.still_down_at else "")


def ending_text(incident: Incident) -> str:
    """Empty if nothing is known of its end."""
    return outcome_text(incident.outcome) or reason_text(incident.reason)


def statement_text(said: Statement) -> str:
    """Without its note."""
    removed = "The note was removed" if said.note == "" else ""
    what = ". ".join(filter(None, (outcome_text(said.outcome), removed)))
    who = f"{'Corrected' if said.is_correction else 'Recorded'} by {said.by or 'someone'}"
    return f"{who}: {what}" if what else who


def history(incident: Incident) -> list[tuple[float, str, str | None]]:
    """Each step's time, what happened, and its note."""

    def after(time: float | None) -> str:
        return f"after {short_duration((time or 0) - incident.time)}"

    claimed, closed = incident.claimed_at, incident.closed_at
    lapses = f". A claim ran out {counted(incident.lapses, 'time')}" if incident.lapses else ""
    closer = f"Closed by {incident.closed_by}" if incident.closed_by else "Closed"
    steps = (
        (incident.time, kind_title(incident.kind)),
        (incident.still_down_at, f"Still down {after(incident.still_down_at)}"),
        (incident.all_right_at, cause_text("says_all_right")),
        (incident.got_up_at, f"On their feet again {after(incident.got_up_at)}"),
        (claimed, f"{incident.claimed_by or 'Someone'} set off {after(claimed)}{lapses}"),
        (closed, f"{closer} {after(closed)}"),
        *((time, f"Notified {step}") for time, step in incident.notified),
    )
    said = ((each.time, statement_text(each), each.note) for each in incident.statements)
    known = ((time, text, None) for time, text in steps if time is not None)
    return sorted([*known, *said], key=lambda step: step[0])
