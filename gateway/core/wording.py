"""A carer's words for causes, outcomes, places and lengths of time, wherever they are shown.

A label that is not listed is shown as it is, since a newer gateway may have sent it.
"""

_CAUSES = {
    "out_of_range": "Out of range, or switched off",
    "flat_battery": "The battery is flat",
    "no_bluetooth": "No radio works",
    "no_free_slot": "The radios nearby are full",
    "not_worn": "No sensor is worn",
    "faulty": "A sensor is faulty",
    "stalled": "The gateway has stalled",
    "calibrating": "A technician has the sensors",
    "intermittent": "The signal comes and goes",
    "no_data": "No data from the sensors",
    "stopped": "The gateway has stopped",
    "removed": "No longer set up on a gateway",
    "says_all_right": "They answered that they are all right",
    "maybe_not_worn": "The sensors may have been taken off",
}
OUTCOMES = {
    "fell": "Fell, not hurt",
    "fell_injured": "Fell, and was hurt",
    "needed_help": "No fall, but needed help",
    "fine": "Was fine",
    "false_alarm": "False alarm",
}
_REASONS = {
    "acknowledged": "Closed with no outcome",
    "resolved": "Ended by itself",
    "away": "Marked as away",
    "replaced": "Replaced by a later alert",
    "expired": "Expired",
}


def words(label: object) -> str:
    return str(label).replace("_", " ")


def cause_text(cause: str | None) -> str:
    return _CAUSES.get(cause or "") or words(cause or "").capitalize()


def outcome_text(outcome: str | None) -> str:
    return OUTCOMES.get(outcome or "") or words(outcome or "").capitalize()


def reason_text(reason: str | None) -> str:
    """Why an alert was closed."""
    return _REASONS.get(reason or "") or words(reason or "").capitalize()


def place_text(place: str | None, is_sure: bool | None) -> str:
    """A place that a carer wrote down comes with no `is_sure`."""
    if not place or is_sure is None:
        return place or ""
    return f"{'Near' if is_sure else 'Last heard near'} {place}"


def place_phrase(place: str | None, is_sure: bool | None) -> str:
    """As `place_text`, for the middle of a sentence."""
    text = place_text(place, is_sure)
    return text if is_sure is None else text[:1].lower() + text[1:]


def duration(minutes: float) -> str:
    hours, rest = divmod(round(max(0, minutes)), 60)
    return f"{hours} h {rest:02}" if hours else f"{rest} min"
