"""Keeps one wearer's care state the same on every gateway, and moves it with their ownership."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from gateway.care.ownership import CANDIDACY_EVERY_S, Ownership
from gateway.care.record import Candidacy, Closing, SharedTotals
from gateway.care.repository import CareRepository
from gateway.care.wearer_care import WearerCare
from gateway.config.calendar import day_bounds, local_time
from gateway.core.alerts import Alert
from gateway.core.events import SCHEMA_VERSION, StillDown, unix_time
from gateway.core.snapshot import PipelineMemory
from gateway.core.wall_clock import WallClock
from gateway.storage.nights import Night
from gateway.storage.summaries import Summary

log = logging.getLogger(__name__)


class Sharing:
    def __init__(
        self,
        ownership: Ownership,
        repository: CareRepository,
        clock: WallClock,
        restore_pipeline: Callable[[str, PipelineMemory], None],
    ) -> None:
        self._ownership, self._repository, self._clock = ownership, repository, clock
        self._restore_pipeline = restore_pipeline

    def review(self, wearer: WearerCare, cause: str | None, now: float) -> None:
        """Merge what the broker has brought, and then settle who the owner is."""
        ownership, was_owned = self._ownership, wearer.owned
        if ownership.is_current and ownership.has_news_of(wearer.name):
            self._merge(wearer, now)
        others = ownership.others(wearer.name)
        owner = ownership.owner(wearer.name, cause, wearer.epoch, now)
        wearer.owned = owner == ownership.gateway
        wearer.other_owner = None if wearer.owned else (owner, others[owner].cause)
        if ownership.is_current and not others:
            # Above a gateway that has never run, so that a spare knows it is taking over.
            wearer.epoch = max(wearer.epoch, 1)
        if not (wearer.owned and others):
            return
        last_owner, last = max(others.items(), key=lambda item: item[1].epoch)
        if last.epoch >= wearer.epoch:
            if not was_owned and last.epoch > wearer.epoch:
                log.info("%s: taken over from the gateway %s", wearer.name, last_owner)
                wearer.coverage.take_over(last.coverage, reported=last.outage_reported)
                if last.pipeline:
                    self._restore_pipeline(wearer.name, last.pipeline)
            wearer.epoch, wearer.candidacy_due = last.epoch + 1, now

    def candidacy(self, wearer: WearerCare, cause: str | None, now: float) -> Candidacy | None:
        """This gateway's, if it has changed or is due to be renewed."""
        if now < wearer.candidacy_due and cause == wearer.announced_cause:
            return None
        wearer.candidacy_due, wearer.announced_cause = now + CANDIDACY_EVERY_S, cause
        others = self._ownership.others(wearer.name).values()
        return Candidacy(
            cause=cause,
            epoch=wearer.epoch,
            made_at=now + self._clock.offset if self._clock.knows_hour else None,
            clock_synced=self._clock.synced,
            record=wearer.shared_record(now, {key for c in others for key in _unfinished(c)}),
            coverage=wearer.coverage.timers,
            outage_reported=wearer.coverage.reported,
            totals=wearer.totals and SharedTotals.model_validate(wearer.totals.payload()),
            pipeline=dict(wearer.pipeline_memory) if wearer.pipeline_memory else None,
        )

    def is_handed_over(self, wearer: WearerCare) -> bool:
        """Whether the owner's candidacy shows all that is unfinished here."""
        if not wearer.other_owner:
            return False
        record = self._ownership.others(wearer.name)[wearer.other_owner[0]].record
        known = {*record.closed, *(x.alert.id for x in record.open), *(x.id for x in record.falls)}
        return known >= {*(x.id for x in wearer.book.alerts), *(x.id for x in wearer.falls.active)}

    def add_up(self, wearer: WearerCare, now: float) -> None:
        """Today's totals from every gateway. Only the owner counts, so no time is in two."""
        own = wearer.totals
        shared = [candidacy.totals for candidacy in self._ownership.others(wearer.name).values()]
        parts = [part for part in shared if own and part and part.day == own.today.day]
        if own and (own is not wearer.summed[0] or parts != wearer.summed[1]):
            moment = now + self._clock.offset
            day_start = day_bounds(local_time(moment, wearer.limits).date(), wearer.limits)[0]
            wearer.summed, wearer.site_totals = (own, parts), _sum(own, parts, moment - day_start)

    def _merge(self, wearer: WearerCare, now: float) -> None:
        ownership, book = self._ownership, wearer.book
        for gateway, (candidacy, time) in ownership.take_unmerged(wearer.name).items():
            if is_own := gateway == ownership.gateway:
                wearer.epoch = max(wearer.epoch, candidacy.epoch)
            was_open, was_closed = {alert.id: alert for alert in book.alerts}, set(book.closed)
            known_entries = set(wearer.staff_entries.latest)
            wearer.merge(candidacy.record, time, from_elsewhere=not is_own)
            for key, entry in wearer.staff_entries.latest.items():
                if key not in known_entries:
                    self._log(wearer.name, entry.event, now)
            for alert in book.alerts:
                if alert.id not in was_open:
                    self._log_opening(wearer.name, alert, now)
            for key in book.closed.keys() - was_closed:
                self._log_closing(wearer.name, book.closed[key], was_open.get(key), now)
            if not book.closed.keys().isdisjoint(_unfinished(candidacy)):
                # That gateway has yet to learn.
                wearer.candidacy_due = min(wearer.candidacy_due, now + 1)
            self._withdraw_overtaken(wearer)
        for alert in wearer.adopt(ownership.take_listed(wearer.name), now):
            self._log_opening(wearer.name, alert, now)

    def _withdraw_overtaken(self, wearer: WearerCare) -> None:
        """A `still_down` raised while we were cut off, for a fall marked as false meanwhile."""
        for alert_id in wearer.falls.cancelled_still_downs():
            message = self._repository.outbox.get(alert_id)
            if message and message.event_type == StillDown.event_type:
                self._repository.remove_event(alert_id)
                wearer.book.withdraw(alert_id)

    def _log_opening(self, name: str, alert: Alert, now: float) -> None:
        """So that the report on any gateway has the whole story."""
        details = alert.model_dump(exclude={"id", "kind", "since"}, exclude_none=True)
        head = {"schema": SCHEMA_VERSION, "id": alert.id, "wearer": name, "event_type": alert.kind}
        self._log(name, head | {"time": alert.since} | details, now)

    def _log_closing(self, name: str, closing: Closing, was_open: Alert | None, now: float) -> None:
        if closing.event_id and (alert := closing.alert or was_open):
            if not was_open:
                self._log_opening(name, alert, now)
            self._log(name, closing.payload(name, alert), now)

    def _log(self, name: str, event: Mapping[str, object], now: float) -> None:
        with suppress(ValueError, OverflowError):
            time = min(now, unix_time(str(event.get("time"))) - self._clock.offset)
            self._repository.log_dated(name, time, json.dumps(event))


def _unfinished(candidacy: Candidacy) -> Iterator[str]:
    yield from (entry.alert.id for entry in candidacy.record.open)
    yield from (episode.id for episode in candidacy.record.falls if episode.is_active)


def _sum(own: Summary, parts: Collection[SharedTotals], day_so_far_s: float) -> Summary:
    """The trends stay this gateway's own."""
    if not parts:
        return own
    every = [SharedTotals.model_validate(own.payload()), *parts]
    minutes: Counter[str] = Counter()
    for part in every:
        minutes.update(part.minutes)
    speed_minutes = sum(part.speed_minutes for part in every)
    distance = sum((part.speed_mps or 0.0) * part.speed_minutes for part in every)
    today = own.today._replace(
        minutes={activity: round(total, 1) for activity, total in minutes.items()},
        steps=sum(part.steps for part in every),
        sit_to_stands=sum(part.sit_to_stands for part in every),
        coverage=round(min(1.0, 60 * sum(minutes.values()) / max(1.0, day_so_far_s)), 3),
        speed_mps=round(distance / speed_minutes, 2) if speed_minutes else None,
        speed_minutes=round(speed_minutes, 1),
    )
    nights = [part.night for part in every if part.night and part.night.date == own.night["date"]]
    night = Night(
        date=own.night["date"],
        in_bed_minutes=sum(part.in_bed_minutes for part in nights),
        times_up=sum(part.times_up for part in nights),
        coverage=round(min(1.0, sum(part.coverage for part in nights)), 3),
    )
    return Summary(today, night, own.trends)
