"""Tells the configured steps of alerts, and more of them for as long as nobody answers."""

import json
import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from engines.jobs import Job
from gateway.care.outbox import OutboxMessage
from gateway.care.service import CareService
from gateway.care.state import CareSubscriber
from gateway.care.wearer_care import WearerCare
from gateway.config.notifications import ALARM
from gateway.core.alerts import EMERGENCY_KINDS, Alert, policy_for
from gateway.core.events import Reminder, derived_id, iso_time
from gateway.core.signals import SignalKind
from gateway.core.wall_clock import WallClock
from gateway.notify.broker_outage import BrokerOutage
from gateway.notify.notices import LatestReminder, Notice, WearerNotices
from gateway.notify.step_queue import DueMessage, StepQueue
from gateway.notify.steps import Step
from gateway.notify.wording import message_for

log = logging.getLogger(__name__)

# The owner may be dead, cut off, or without a way out. Two messages are better than none.
_OWNER_TELLS_WITHIN_S = 20.0
# An emergency that has reached nobody by then passes over the steps that fail.
_REACHES_SOMEBODY_WITHIN_S = 30.0


class Notifier(CareSubscriber):
    """Used on the care thread, where `submit` runs a job.

    Only what a service has accepted is stored. What is due follows from that and the alerts, so
    a crash can repeat a message but cannot lose one.
    """

    def __init__(
        self,
        care: CareService,
        clock: WallClock,
        now: Callable[[], float],
        submit: Callable[[Job], None],
    ) -> None:
        self._care, self._clock, self._now, self._submit = care, clock, now, submit
        self._queues: dict[str, StepQueue] = {}
        self._reminders: dict[str, LatestReminder] = {}
        self._outage = BrokerOutage(care, now)
        # What is due, by wearer and then by step. It is worked out again for those who changed.
        self._due: dict[str, dict[str, list[DueMessage]]] = {}
        self._changed: dict[str, None] = {}

    @property
    def is_busy(self) -> bool:
        return any(queue.sender.is_busy for queue in self._queues.values())

    @property
    def has_steps(self) -> bool:
        return bool(self._queues)

    def set_steps(self, steps: Sequence[Step]) -> None:
        """A step that keeps its name keeps what is being sent, and who has been told."""
        old, self._queues = self._queues, {}
        for step in steps:
            queue = old.get(step.name) or StepQueue(step, self._now, self._submit)
            queue.step, self._queues[step.name] = step, queue
        self._due, self._changed = {}, dict.fromkeys(self._care.wearers)

    def on_event(self, message: OutboxMessage) -> None:
        if message.event_type == Reminder.event_type:
            alert = json.loads(message.text)["alert"]
            self._reminders[message.wearer] = LatestReminder(self._now(), alert)

    def on_signal(self, wearer: str, kind: SignalKind) -> None:
        """This comes with each change and each tick, also for another gateway's wearers."""
        self._changed[wearer] = None

    def on_released(self, wearer: str) -> None:
        self._reminders.pop(wearer, None)
        self._due.pop(wearer, None)

    on_removed = on_released

    def send_due(self, *, broker_connected: bool) -> None:
        """After each flush. Returns at once."""
        changed, self._changed = self._changed, {}
        for wearer in filter(None, map(self._care.wearers.get, changed)):
            if any((by_step := self._due_for(wearer)).values()):
                self._due[wearer.name] = by_step
            else:
                self._due.pop(wearer.name, None)
        # In the configured order, so that a message about many does not depend on who came first.
        pending = [*filter(None, map(self._due.get, self._care.wearers))] if self._due else []
        for name, queue in self._queues.items():
            due = self._outage.due_to(queue.step, connected=broker_connected)
            queue.offer(due + [each for by_step in pending for each in by_step[name]])

    def failures(self) -> dict[str, str]:
        """The alarm command also runs for other reasons, so it keeps its own."""
        queues = (queue for queue in self._queues.values() if not queue.step.is_alarm)
        return {each.step.key: each.sender.failure for each in queues if each.sender.failure}

    def has_unsent_emergency(self) -> bool:
        """Whether one has reached nobody, although a step is trying."""
        return any(
            self._has_reached_nobody(wearer, key, alert)
            and any(q.failure_of(_key(wearer, alert)) for q in self._queues.values())
            for wearer in self._care.wearers.values()
            for key, escalation in wearer.escalations.by_id.items()
            for alert in wearer.book.alerts
            if alert.id in escalation.alerts
        )

    def overview(self, wearer: WearerCare) -> dict[str, Any]:
        """By open alert, then by step: `told`, `waiting`, or why telling it fails."""
        return {
            alert.id: {
                step.key: "told"
                if step.name in wearer.escalations.steps_told_of(alert.id)
                else self._queues[step.name].failure_of(_key(wearer, alert)) or "waiting"
                for step in self._steps_for(wearer, alert)
            }
            for alert in wearer.book.alerts
        }

    def _due_for(self, wearer: WearerCare) -> dict[str, list[DueMessage]]:
        if not (wearer.escalations.by_id or (self._queues and wearer.book.alerts)):
            return {}
        now, reminder = self._now(), self._reminders.get(wearer.name)
        wearer.escalations.follow(now)
        notices = WearerNotices(wearer, reminder, partial(self._is_early, wearer), now)
        return {
            name: list(self._messages(wearer, queue.step, notices.due_to(queue.step)))
            for name, queue in self._queues.items()
        }

    def _steps_for(self, wearer: WearerCare, alert: Alert) -> list[Step]:
        steps = (queue.step for queue in self._queues.values())
        return [step for step in steps if step.serves(wearer.name) and step.covers(alert)]

    def _has_reached_nobody(self, wearer: WearerCare, key: str, alert: Alert) -> bool:
        escalation = wearer.escalations.by_id[key]
        is_late = self._now() - escalation.began >= _REACHES_SOMEBODY_WITHIN_S
        return alert.kind in EMERGENCY_KINDS and is_late and escalation.told.keys() <= {ALARM}

    def _is_early(self, wearer: WearerCare, key: str, alert: Alert, step: Step) -> bool:
        if not self._has_reached_nobody(wearer, key, alert):
            return False
        steps = self._steps_for(wearer, alert)
        before = [each for each in steps if each.after_s < step.after_s and not each.is_alarm]
        failing = [self._queues[each.name].failure_of(_key(wearer, alert)) for each in before]
        return bool(failing) and all(failing)

    def _messages(
        self, wearer: WearerCare, step: Step, notices: Sequence[Notice]
    ) -> Iterator[DueMessage]:
        unix_now = self._now() + self._clock.offset if self._clock.knows_hour else None
        for notice in notices:
            alert = notice.alert
            is_routine = alert.kind == "not_monitored" and not step.is_alarm
            if wearer.owned or (notice.kind == "alert" and not is_routine):
                message = message_for(notice, wearer, unix_now)
                yield DueMessage(
                    _key(wearer, alert, notice.kind),
                    message._replace(wearer=wearer.name, event=self._event(wearer, notice))
                    if step.is_alarm
                    else message,
                    partial(self._sent, wearer, step, notice),
                    policy_for(alert).urgency,
                    is_routine,
                    0.0 if wearer.owned else _OWNER_TELLS_WITHIN_S,
                )

    def _event(self, wearer: WearerCare, notice: Notice) -> str:
        count = len(wearer.book.alerts)
        event = notice.alert.reminder(wearer.name, self._now(), count, notice.told.number)
        return json.dumps(event.payload(self._clock.offset) | wearer.about(event))

    def _sent(self, wearer: WearerCare, step: Step, notice: Notice) -> None:
        if self._care.wearers.get(wearer.name) is not wearer:
            return  # They were erased meanwhile.
        now, alert = self._now(), notice.alert
        wearer.escalations.note_told(notice.escalation, step.name, notice.told._replace(at=now))
        self._care.touch(wearer)
        log.info("%s: %s was told (%s) of %s", wearer.name, step.key, notice.kind, alert.id)
        if notice.kind == "alert":
            entry = {
                "id": derived_id("notified", alert.id, step.name),
                "event_type": "notified",
                "time": iso_time(now + self._clock.offset),
                "alert": alert.id,
                "step": step.name,
            }
            self._care.repository.log(wearer.name, now, json.dumps(entry))


def _key(wearer: WearerCare, alert: Alert, notice: str = "alert") -> Hashable:
    return wearer.name, alert.id, notice
