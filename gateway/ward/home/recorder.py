"""Decides what goes into the page's database: events, timelines, totals and outages."""

from collections.abc import Collection
from typing import Any

from gateway.care.record import CareRecord
from gateway.core.alerts import Alert
from gateway.core.events import AlertClosed, iso_time, unix_time
from gateway.storage.ward import records
from gateway.storage.ward.records import Interval, KnownResident, Outage
from gateway.ward.home.database import Database
from gateway.ward.home.payloads import DayTotals, EventPayload

_NOT_KEPT = ("activity", "walk", "reminder", "command_refused")
# A board with no clock battery starts in 1970.
_EARLIEST_BELIEVED = unix_time("2020-01-01T00:00:00Z")
_MOST_AHEAD_S = 86_400.0
# Beyond this, the page itself was not running, so it cannot say that an activity went on.
_LONGEST_UNWATCHED_S = 15.0
_SHORTEST_OUTAGE_S = 10.0


class Recorder:
    """Times are Unix times. What changes all the time is held until `flush`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Counts the changes to incidents, so that screens know when to look again.
        self.revision = 0
        self._intervals: dict[str, Interval] = {}
        self._totals: dict[tuple[str, str], DayTotals] = {}
        self._residents: dict[str, KnownResident] = {}
        self._outages: dict[str, Outage] = {}

    def event(self, wearer: str, event: EventPayload, now: float) -> None:
        if event.activity and _is_believable(event.time, now):
            seen = None if event.cause == "no_data" else event.activity
            self._change_activity(wearer, seen, unix_time(event.time))
        elif event.event_type not in _NOT_KEPT:
            self._save(wearer, event, now, is_inferred=False)
            if event.event_type == AlertClosed.event_type and event.alert and event.kind:
                since = event.since or event.time
                alert = Alert(id=event.alert, kind=event.kind[:64], since=since)
                alert = alert.model_copy(update={"cause": event.cause})
                self.open_alert(wearer, alert, now, event.simulated)

    def open_alert(self, wearer: str, alert: Alert, now: float, simulated: bool | None) -> None:
        """In case its event never comes."""
        told = {"event_type": alert.kind, "time": alert.since, "simulated": simulated}
        event = EventPayload.model_validate(alert.model_dump(exclude={"kind", "since"}) | told)
        self._save(wearer, event, now, is_inferred=True, is_alert=True)

    def catch_up(self, wearer: str, record: CareRecord, now: float) -> None:
        """With what a gateway still remembers, in case the broker did not keep its events."""
        payloads = [entry.event for entry in record.staff_entries.values()]
        for closing in record.closed.values():
            if closing.alert:
                self.open_alert(wearer, closing.alert, now, None)
                payloads.append(closing.payload(wearer, closing.alert))
        for payload in payloads:
            self._save(wearer, EventPayload.model_validate(payload), now, is_inferred=True)

    def watch(self, wearer: str, activity: str | None, now: float) -> None:
        """What the page shows at this moment. None is time that was not monitored."""
        last = self._intervals.get(wearer)
        if last and (activity is None or now - last.start - last.seconds > _LONGEST_UNWATCHED_S):
            self._database.write(records.save_interval, self._intervals.pop(wearer))
        self._change_activity(wearer, activity, now)

    def totals(self, wearer: str, totals: DayTotals, now: float) -> None:
        night = totals.night and totals.night.model_copy(update={"heard": now})
        self._totals[wearer, totals.day] = totals.model_copy(update={"night": night})

    def resident(self, known: KnownResident) -> None:
        if self._residents.get(known.wearer) != known:
            self._residents[known.wearer] = known
            self._database.write(records.save_resident, known)

    def resident_left(self, known: KnownResident) -> None:
        self.resident(known._replace(has_left=True))
        self._intervals.pop(known.wearer, None)
        self._totals = {key: own for key, own in self._totals.items() if key[0] != known.wearer}

    def outages(self, present: Collection[str], now: float) -> None:
        for what in self._outages.keys() - set(present):
            self.past_outage(self._outages.pop(what))
        for what in present:
            self._outages[what] = self._outages.get(what, Outage(what, now, now))._replace(
                until=now
            )

    def past_outage(self, outage: Outage) -> None:
        if outage.until - outage.start >= _SHORTEST_OUTAGE_S:
            self._database.write(records.save_outage, outage)

    def flush(self) -> None:
        write = self._database.write
        for interval in self._intervals.values():
            write(records.save_interval, interval)
        for outage in self._outages.values():
            self.past_outage(outage)
        for (wearer, day), totals in self._totals.items():
            of_day = totals.model_dump_json(exclude={"night", "trends"})
            write(records.save_totals, "days", wearer, day, of_day)
            if night := totals.night:
                write(records.save_totals, "nights", wearer, night.date, night.model_dump_json())
        self._totals = {}

    def _change_activity(self, wearer: str, activity: str | None, time: float) -> None:
        last = self._intervals.pop(wearer, None)
        if last and time >= last.start:
            last = last._replace(seconds=time - last.start)
            if last.activity == activity:
                self._intervals[wearer] = last
                return
        if last and last.seconds:
            self._database.write(records.save_interval, last)
        if activity:
            self._intervals[wearer] = Interval(wearer, time, 0.0, activity)

    def _save(
        self, wearer: str, event: EventPayload, now: float, *, is_inferred: bool, **more: object
    ) -> None:
        entry: dict[str, Any] = event.model_dump(exclude_none=True) | {"wearer": wearer, **more}
        if not _is_believable(event.time, now):
            entry |= {"heard": iso_time(now), "clock_synced": False}
        self._database.write(records.save_event, entry, is_inferred=is_inferred)
        self.revision += 1


def _is_believable(iso: str, now: float) -> bool:
    return _EARLIEST_BELIEVED < unix_time(iso) < now + _MOST_AHEAD_S
