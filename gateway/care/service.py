"""Takes the pipeline's updates, carers' commands and the broker's news, for every wearer."""

import json
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from engines.errors import KinegateError
from engines.jobs import Job
from gateway.care.outbox import OutboxMessage
from gateway.care.ownership import Ownership
from gateway.care.record import CareRecord, CoverageTimers
from gateway.care.repository import ALERTS, COVERAGE, PIPELINE, CareRepository
from gateway.care.sharing import Sharing
from gateway.care.state import CareSubscriber, WearerState
from gateway.care.wearer_care import WearerCare
from gateway.config.schema import Config, is_name
from gateway.core.alerts import ALERT_KINDS
from gateway.core.commands import Command, CommandResult
from gateway.core.events import ROUTINE_EVENT_TYPES, CommandRefused, Event, iso_time
from gateway.core.snapshot import PipelineMemory, PipelineUpdate, WearerSnapshot
from gateway.core.suggest import require_wearer
from gateway.core.throttled_log import ThrottledLog
from gateway.core.wall_clock import WallClock
from gateway.storage.store import StoredState

log = logging.getLogger(__name__)

STALLED_AFTER_S = 10.0


class CareService:
    """Used from one thread. Nothing reaches the disk or a subscriber until `flush`.

    `submit` runs a job on that thread, and `restore_pipeline` is given each stored memory.
    A simulated gateway stores nothing, and marks its events.
    """

    def __init__(
        self,
        config: Config,
        clock: WallClock,
        now: Callable[[], float],
        submit: Callable[[Job], None],
        restore_pipeline: Callable[[str, PipelineMemory], None],
        *,
        simulated: bool = False,
    ) -> None:
        self.config, self._clock, self._now = config, clock, now
        self._restore_pipeline, self._simulated = restore_pipeline, simulated
        self.subscribers: list[CareSubscriber] = []
        self.ownership = Ownership(config.gateway, now())
        self.stalled = self._stopped = False
        self._wearers: dict[str, WearerCare] = {}
        self._updated_at, self._ticked_at = now(), -math.inf
        # Those whose snapshot has come since the last flush.
        self._updated: dict[str, None] = {}
        # What the next flush is to store and announce.
        self._new_events: list[OutboxMessage] = []
        self._touched: dict[str, WearerCare] = {}
        self._overflow = ThrottledLog(log)
        folder = None if simulated else config.storage.folder
        self.repository = CareRepository(folder, clock, submit, self._restore, now())
        self._sharing = Sharing(self.ownership, self.repository, clock, restore_pipeline)

    @property
    def wearers(self) -> Mapping[str, WearerCare]:
        return self._wearers

    def touch(self, wearer: WearerCare) -> None:
        """The next flush stores and shares what a subscriber has changed."""
        self._touched[wearer.name] = wearer

    def states(self) -> list[WearerState]:
        """Also of the wearers whom another gateway owns at the moment."""
        return [w.state(self.config.gateway, self._cause(w)) for w in self._wearers.values()]

    def owns(self, name: str) -> bool:
        return name in self._wearers and self._wearers[name].owned

    def open_alert_ids(self) -> Iterator[str]:
        return (alert.id for wearer in self._wearers.values() for alert in wearer.book.alerts)

    def has_closed(self, name: str, alert_id: str) -> bool:
        return name in self._wearers and alert_id in self._wearers[name].book.closed

    def set_wearers(self, config: Config, snapshots: Sequence[WearerSnapshot]) -> None:
        self.config, self._updated_at = config, self._now()
        configured = {snapshot.wearer: snapshot for snapshot in snapshots}
        for name in [*configured, *self._wearers]:
            wearer = self._wearer(name)
            wearer.snapshot, wearer.limits = configured.get(name), config.care_for(name)
            if own := config.wearers.get(name):
                wearer.display_name, wearer.room = own.name, own.room

    def update(self, update: PipelineUpdate) -> None:
        self._updated_at = now = self._now()
        for snapshot in update.snapshots:
            self._wearer(snapshot.wearer).snapshot = snapshot
            self._updated[snapshot.wearer] = None
        for name, entry in update.activity:
            # Only the owner counts time, but the interval that ends on the way out is still ours.
            wearer = self._wearer(name)
            if not (wearer.other_owner and wearer.snapshot and wearer.snapshot.cause is None):
                self.repository.add_activity(name, entry, wearer.limits)
        for name, memory in update.memories:
            wearer = self._wearer(name)
            wearer.pipeline_memory, wearer.candidacy_due = memory, now
            self.repository.save_timers(name, PIPELINE, memory, now)
        for event in update.events:
            self.receive(event)

    def receive(self, event: Event) -> None:
        wearer = self._wearer(event.wearer)
        self._record(wearer, wearer.receive(event, self._now()))

    def handle(self, name: str, command: Command) -> CommandResult:
        try:
            wearer, now = self._wearers[require_wearer(name, self._wearers)], self._now()
        except KinegateError as error:
            return CommandResult(str(error))
        if wearer.commands.is_repeat(command):
            return CommandResult()
        if refusal := wearer.commands.accept(command, now):
            return CommandResult(refusal)
        self._log_command(name, command, now)
        self._record(wearer, wearer.apply(command, now))
        return CommandResult()

    def keep_for_takeover(self, name: str, command: Command) -> None:
        """For a command that every gateway hears, and that is another's to carry out."""
        if wearer := self._wearers.get(name):
            wearer.standby_answers.add(command, self._now())

    def announce_refusal(self, name: str, refusal: str, command: Command | None) -> None:
        """For a sender who has no other way to hear of it."""
        wearer, now = self._wearers[name], self._now()
        if wearer.refusals.allows(now):
            about = (command.action, command.alert, command.by, command.id) if command else ()
            self._record(wearer, [CommandRefused(name, now, refusal, *about)])

    def erase(self, name: str) -> None:
        """Forget someone who is no longer configured, so that nothing of them is written again."""
        if (wearer := self._wearers.get(name)) and wearer.snapshot:
            raise KinegateError(
                f"{name} is being monitored. Take them out of the configuration and reload, "
                "or stop the daemon."
            )
        self._new_events = [message for message in self._new_events if message.wearer != name]
        self._drop(name, clear_up=False)
        self.repository.erase(name, self._now())

    def delivered(self, event_id: str) -> None:
        self.repository.remove_event(event_id)
        for subscriber in self.subscribers:
            subscriber.on_delivered(event_id)

    def tick(self) -> None:
        """Once a second. A wearer whose snapshots come is ticked with them instead.

        That spreads the work over the second, so that no event waits for all the wearers.
        """
        if self._stopped:
            return
        now, ownership = self._now(), self.ownership
        self._clock.update(now)
        self.stalled = now - self._updated_at > STALLED_AFTER_S
        # A lost database may have left topics behind that only the broker knows of.
        left_behind = ownership.left_by_us() - self._wearers.keys() if ownership.is_current else ()
        for name in filter(is_name, left_behind):
            self._wearer(name)
        last_tick, self._ticked_at = self._ticked_at, now
        self._tick_wearers([w for w in self._wearers.values() if w.ticked_at <= last_tick], now)
        self.repository.maintain(self._wearers.values(), self.config, now)

    def broker_read(self) -> None:
        """The broker has told all that it retains, and has yet to hear our candidacies."""
        self.ownership.retained_read()
        for wearer in self._wearers.values():
            wearer.candidacy_due, wearer.ticked_at = self._now(), -math.inf
        self.tick()

    def review_ownership(self, name: str) -> None:
        if not (wearer := self._wearers.get(name)) or self.ownership.is_reading(self._now()):
            return
        was_owned, self._touched[name] = wearer.owned, wearer
        self._sharing.review(wearer, self._cause(wearer), self._now())
        for subscriber in self.subscribers if was_owned and not wearer.owned else ():
            subscriber.on_released(name)
        if wearer.owned and not was_owned:
            for command in wearer.standby_answers.take_unheeded(wearer.book.alerts, self._now()):
                self.handle(name, command)

    def flush(self, asked_at: float) -> None:
        """Stores the new events with the state that they leave behind, then tells subscribers.

        The disk is waited for until half a second after `asked_at`, however many events there are.
        """
        now, updated, self._updated = self._now(), self._updated, {}
        wearers = filter(None, map(self._wearers.get, updated))
        self._tick_wearers([wearer for wearer in wearers if wearer.ticked_at < now], now)
        events, touched = self._new_events, self._touched.values()
        self._new_events, self._touched = [], {}
        alerts_changed = self.repository.save_alerts(touched, now)
        if events or alerts_changed:
            self.repository.commit(now, asked_at, urgent=alerts_changed)
        for message in events:
            self.repository.outbox.add(message)
            for subscriber in self.subscribers:
                subscriber.on_event(message)
        for message in self.repository.outbox.overflow() if events else ():
            self.repository.remove_event(message.id)
            self._overflow.warn("the backlog for the broker is full: its oldest activities go")
        for wearer in touched:
            self._announce(wearer, now)

    def stop(self) -> None:
        """The next flush says that nobody is monitored here, and lets other gateways take over."""
        self._stopped = True
        self.repository.save_coverage(self._wearers.values(), self._now())
        for name in list(self._wearers):
            if self._simulated:
                self._drop(name, clear_up=True)
            else:
                self.review_ownership(name)

    def _tick_wearers(self, wearers: Iterable[WearerCare], now: float) -> None:
        if not (self._stopped or self.ownership.is_reading(now)):
            for wearer in wearers:
                self._tick_wearer(wearer, now)

    def _tick_wearer(self, wearer: WearerCare, now: float) -> None:
        name, cause, ownership = wearer.name, self._cause(wearer), self.ownership
        wearer.ticked_at = now
        self.review_ownership(name)
        if wearer.has_returned(now, cause):
            self._log_command(name, Command(action="back", by="kinegate"), now)
        self._record(wearer, wearer.tick(now, cause))
        self._sharing.add_up(wearer, now)
        if wearer.snapshot or not ownership.is_current:
            return
        if wearer.is_finished or self._sharing.is_handed_over(wearer):
            is_last = not any(
                candidacy.is_configured for candidacy in ownership.others(name).values()
            )
            is_ours = wearer.owned and ownership.status_gateways.get(name) == ownership.gateway
            self._drop(name, clear_up=is_last and is_ours)
            self.repository.delete_state(name)

    def _announce(self, wearer: WearerCare, now: float) -> None:
        cause = self._cause(wearer)
        is_heard = self.ownership.is_current and not self._simulated
        if is_heard and (candidacy := self._sharing.candidacy(wearer, cause, now)):
            for subscriber in self.subscribers:
                subscriber.on_candidacy(wearer.name, candidacy)
        signal = wearer.signals.current(now, self.repository.outbox)
        for subscriber in self.subscribers:
            subscriber.on_signal(wearer.name, signal)
        if wearer.owned:
            state = wearer.state(self.config.gateway, cause)
            for subscriber in self.subscribers:
                subscriber.on_state(state)

    def _cause(self, wearer: WearerCare) -> str | None:
        """Why this gateway is not monitoring the wearer."""
        if not wearer.snapshot:
            return "removed"
        return "stopped" if self._stopped else "stalled" if self.stalled else wearer.snapshot.cause

    def _log_command(self, name: str, command: Command, now: float) -> None:
        """A note goes only into its event, which `erase` can reach and the journal never has."""
        entry = command.model_dump(mode="json", exclude_none=True, exclude={"time", "id", "note"})
        log.info("%s: command %s", name, json.dumps(entry), extra={"KINEGATE_WEARER": name})
        entry["time"] = iso_time(now + self._clock.offset)
        self.repository.log(name, now, json.dumps(entry))

    def _wearer(self, name: str) -> WearerCare:
        if name not in self._wearers:
            self._wearers[name] = WearerCare(name, self.config.care_for(name), self._clock)
        return self._wearers[name]

    def _drop(self, name: str, *, clear_up: bool) -> None:
        self._wearers.pop(name, None)
        self._touched.pop(name, None)
        self.ownership.forget(name)
        for subscriber in self.subscribers:
            (subscriber.on_removed if clear_up else subscriber.on_released)(name)
            subscriber.on_candidacy(name, None)

    def _restore(self, stored: StoredState) -> None:
        wearer = self._wearer(stored.wearer)
        if stored.part == ALERTS:
            wearer.merge(CareRecord.model_validate(stored.state), stored.saved_at)
        elif stored.part == COVERAGE:
            wearer.coverage.restore(CoverageTimers(*stored.state))
        else:
            wearer.pipeline_memory = stored.state
            self._restore_pipeline(stored.wearer, stored.state)

    def _record(self, wearer: WearerCare, events: Iterable[Event]) -> None:
        self._touched[wearer.name] = wearer
        for event in events:
            payload = event.payload(self._clock.offset) | wearer.about(event)
            payload |= {"simulated": True} if self._simulated else {}
            payload |= {} if self._clock.synced else {"clock_synced": False}
            message = OutboxMessage(event.id, event.wearer, event.event_type, json.dumps(payload))
            self._new_events.append(message)
            self.repository.add_event(message)
            if not (message.is_transient or event.event_type in ROUTINE_EVENT_TYPES):
                self.repository.log(event.wearer, event.time, message.text)
                _log_event(event, payload.get("cause"))


def _log_event(event: Event, cause: object) -> None:
    fields = {"WEARER": event.wearer, "EVENT": event.event_type, "EVENT_ID": event.id}
    log.log(
        logging.WARNING if event.event_type in ALERT_KINDS else logging.INFO,
        "%s: %s%s %s",
        *(event.wearer, event.event_type, f" ({cause})" if cause else "", event.id),
        extra={f"KINEGATE_{name}": value for name, value in fields.items()},
    )
