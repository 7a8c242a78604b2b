"""What each notice says. The title has who and what, since a lock screen may show no more."""

from collections.abc import Sequence
from contextlib import suppress

from gateway.care.record import Closing
from gateway.care.wearer_care import WearerCare
from gateway.config.calendar import local_time
from gateway.core.alerts import Alert
from gateway.core.events import unix_time
from gateway.core.wording import cause_text, duration, outcome_text, place_text, reason_text
from gateway.notify.notices import Notice
from gateway.notify.steps import Message, Priority

_HAPPENED = {
    "fall": "has fallen",
    "still_down": "has not got up after a fall",
    "help": "is calling for help",
    "impact_then_silence": "may have fallen",
    "no_movement": "has not moved for a long time",
    "not_monitored": "is not monitored",
}
_MOST_LINES = 10
_LONGEST_NAME = 64
_DAY_S = 86_400


def message_for(notice: Notice, wearer: WearerCare, unix_now: float | None) -> Message:
    """`unix_now` is None while the clock cannot be trusted, and then no time of day is given."""
    alert, who = notice.alert, _who(notice.alert, wearer)
    is_test = alert.kind == "test"
    if notice.closing:
        return _closed(who, alert, notice.closing, "TEST: " * is_test)
    where = _where(alert, wearer, unix_now)
    if notice.kind == "claimed":
        title = f"{'TEST: ' * is_test}{_carer(alert.claimed_by)} is going to {who}"
        return Message(title, _joined(where, "You will hear if it stays open."), Priority.INFO)
    if is_test:
        body = "Nothing has happened. An alert would reach you like this."
        return Message(f"TEST: an alert for {who}", body, Priority.URGENT)
    title = f"{who} {_HAPPENED.get(alert.kind, f'needs attention: {_one_line(alert.kind)}')}"
    first = next((each for each in wearer.book.alerts if each.id == alert.fall), alert)
    since = _time_of_day(first.since, wearer, unix_now)
    parts = [where, since and f"Since {since}.", _cause(alert), _answer(notice, wearer)]
    priority = Priority.WARNING if alert.kind == "not_monitored" else Priority.URGENT
    if notice.kind == "moved":
        return Message(f"New place: {title}", _joined(*parts), priority)
    is_again = notice.kind in ("reminder", "lapsed")
    body = _joined(*parts) or "Nobody has answered yet."
    return Message(f"{'Still open: ' * is_again}{title}", body, priority)


def broker_message(gateway: str, *, is_back: bool) -> Message:
    if is_back:
        title = f"The gateway {gateway} has its broker again"
        return Message(title, "Home Assistant and the ward page hear from it.", Priority.CLOSED)
    body = "Alerts still come here, but not to Home Assistant or the ward page."
    return Message(f"The gateway {gateway} cannot reach its broker", body, Priority.WARNING)


def combined(messages: Sequence[Message]) -> Message:
    first, *rest = ordered = sorted(messages, key=lambda message: -message.priority)
    if not rest:
        return first
    lines = [message.title for message in ordered[:_MOST_LINES]]
    lines += [f"And {len(ordered) - _MOST_LINES} more."] if len(ordered) > _MOST_LINES else []
    return first._replace(title=f"{first.title}, and {len(rest)} more", body="\n".join(lines))


def _closed(who: str, alert: Alert, closing: Closing, prefix: str) -> Message:
    """A note stays on the site: it may say anything about somebody's health."""
    if closing.reason == "resolved":
        again = "is monitored again" if alert.kind == "not_monitored" else "is walking"
        return Message(f"{who} {again}", "The alert is closed.", Priority.CLOSED)
    reason = "" if closing.reason == "acknowledged" else reason_text(closing.reason)
    found = outcome_text(closing.outcome) or reason
    body = _joined(f"{_carer(closing.by)} has answered.", found and f"{found}.")
    return Message(f"{prefix}Closed: the alert for {who}", body, Priority.CLOSED)


def _who(alert: Alert, wearer: WearerCare) -> str:
    name = _one_line(wearer.display_name or alert.name or wearer.name)
    return f"{name} ({wearer.room})" if wearer.room else name


def _carer(by: str | None) -> str:
    return _one_line(by or "") or "Somebody"


def _where(alert: Alert, wearer: WearerCare, unix_now: float | None) -> str:
    if not alert.place:
        return ""
    near = place_text(_one_line(alert.place), bool(alert.place_sure))
    heard = "" if alert.place_sure else _time_of_day(alert.place_time or "", wearer, unix_now)
    return f"{near} at {heard}." if heard else f"{near}."


def _cause(alert: Alert) -> str:
    if alert.kind == "impact_then_silence" and not alert.cause:
        return "The sensors went silent after a hard impact."
    cause = cause_text(_one_line(alert.cause or ""))
    advice = "Please still go and look." if alert.cause == "says_all_right" else ""
    return _joined(cause and f"{cause}.", advice)


def _answer(notice: Notice, wearer: WearerCare) -> str:
    alerts = wearer.book.alerts
    if going := [a for a in alerts if a.is_claimed and a.incident == notice.alert.incident]:
        return f"{_carer(going[0].claimed_by)} is on the way."
    if notice.kind == "lapsed":
        return "Somebody was going, but has not closed it."
    minutes = round(notice.unanswered_s / 60)
    return f"Open for {duration(minutes)}." if minutes else ""


def _time_of_day(iso: str, wearer: WearerCare, unix_now: float | None) -> str:
    """Nothing for a time that some wrong clock must have given."""
    with suppress(ValueError, OverflowError):
        if unix_now and -60 < (age_s := unix_now - unix_time(iso)) < 6 * _DAY_S:
            moment = local_time(unix_time(iso), wearer.limits)
            return f"{moment:%a %H:%M}" if age_s > _DAY_S / 2 else f"{moment:%H:%M}"
    return ""


def _one_line(text: str) -> str:
    """It may have come from the broker. Some names are spelt with the zero-width joiners."""
    kept = (c for c in " ".join(text.split()) if c.isprintable() or c in "\u200c\u200d")
    return "".join(kept)[:_LONGEST_NAME]


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
