"""Passes what the broker brings to the home's state, the record, and whoever waits for a change."""

import asyncio
import logging
import math
import time
from collections.abc import Callable

from gateway.config.schema import BrokerConfig, StorageConfig, is_name
from gateway.core.throttled_log import ThrottledLog
from gateway.mqtt.payloads import read_candidacy
from gateway.storage.ward import records, upkeep
from gateway.storage.ward.records import Outage
from gateway.ward.home.commands import Commands
from gateway.ward.home.database import Database
from gateway.ward.home.feed import Feed, Message, Scope
from gateway.ward.home.payloads import EventPayload
from gateway.ward.home.recorder import Recorder
from gateway.ward.home.state import Home, Resident

log = logging.getLogger(__name__)

_LARGEST_PAYLOAD_BYTES = 1_000_000
_TICK_S, _FLUSH_EVERY_S, _PRUNE_EVERY_S = 1.0, 30.0, 3600.0
_REREAD_EVERY_S = 10.0
_NOT_LISTENING = "This page was not listening"


class HomeService:
    """`on_alert` is called when screens must not wait for their next update."""

    def __init__(self, database: Database, limits: StorageConfig) -> None:
        self.database, self._limits = database, limits
        self.home, self.recorder = Home(database.stored.residents), Recorder(database)
        database.on_new_file.append(self._record_present_state)
        self.commands = Commands(lambda topic, text: self.feed.publish(topic, text))
        self.on_alert: Callable[[], None] = lambda: None
        # The last time for which the page was away from the broker.
        self.last_gap: Outage | None = None
        # The revision of the record that is on the disk.
        self.revision = 0
        self._listened_until = database.stored.listened_until
        self._unacknowledged: list[Callable[[], object]] = []
        self._has_news = asyncio.Event()
        self._unreadable = ThrottledLog(log)
        self._flushed_at, self._pruned_at = time.monotonic(), -math.inf

    def listen(self, broker: BrokerConfig, client_id: str, scope: Scope) -> None:
        self.feed = Feed(broker, client_id, scope, self)
        self.feed.connection.start()

    async def stop(self) -> None:
        await asyncio.to_thread(self.feed.connection.stop)
        await self.save_all()

    async def keep_watching(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            self._watch(now := time.monotonic(), time.time())
            if now - self._flushed_at >= _FLUSH_EVERY_S:
                self._flush()
            if now - self._pruned_at >= _PRUNE_EVERY_S and not self.database.failure:
                self._pruned_at = now
                self.database.write(upkeep.prune, self._limits)
            self._has_news.set()

    async def keep_rereading(self) -> None:
        while True:
            await asyncio.sleep(_REREAD_EVERY_S)
            self.feed.read_alerts_again()

    async def keep_saving(self) -> None:
        while True:
            await self._has_news.wait()
            self._has_news.clear()
            await self.save()
            await asyncio.sleep(_TICK_S if self.database.failure else 0)

    async def save(self) -> None:
        """The broker keeps each event until it is on the disk here, or the disk has failed."""
        revision, heard, self._unacknowledged = self.recorder.revision, self._unacknowledged, []
        await self.database.commit()
        self.revision = max(self.revision, revision)
        for acknowledge in heard:
            acknowledge()

    async def save_all(self) -> None:
        self._flush()
        await self.save()

    def remove(self, wearer: str) -> None:
        if resident := self.home.residents.get(wearer):
            self.recorder.resident_left(resident.known)
            self.home.remove(wearer)
            self.on_alert()

    def connected(self) -> None:
        if self._listened_until:
            self.last_gap = Outage(_NOT_LISTENING, self._listened_until, time.time())
            self.recorder.past_outage(self.last_gap)
        self._listened_until = time.time()
        self.home.connected()

    def disconnected(self, problem: str) -> None:
        self.home.disconnected(problem)
        self.on_alert()

    def receive(self, message: Message) -> None:
        if message.acknowledge:
            self._unacknowledged.append(message.acknowledge)
            self._has_news.set()
        try:
            _, kind, name, leaf, *rest = message.topic.split("/")
            if len(message.payload) > _LARGEST_PAYLOAD_BYTES:
                raise ValueError("it is over 1 MB")
            if not all(map(is_name, (name, *rest))):
                return
            if kind == "wearer":
                self._receive_wearer(name, leaf, message)
            elif rest:
                self._receive_candidacy(rest[0], message.payload)
            else:
                self.home.set_gateway(name, leaf, message.payload, time.monotonic())
        except ValueError:  # The error would quote the payload, which may be health data.
            self._unreadable.warn_seldom(f"a message on {message.topic!r} could not be read")

    def _receive_wearer(self, wearer: str, leaf: str, message: Message) -> None:
        home, payload, now = self.home, message.payload, time.time()
        if leaf == "event":
            event = EventPayload.model_validate_json(payload)
            self.recorder.event(wearer, event, now)
            self.commands.on_event(wearer, event)
        elif leaf == "status":
            self._receive_status(wearer, message)
        elif leaf == "alerts":
            self._receive_alerts(wearer, payload)
        elif leaf == "sensors":
            home.set_sensors(wearer, payload)
        elif leaf == "totals":
            home.set_totals(wearer, payload)
            resident = home.residents.get(wearer)
            # What a dead gateway left on the broker may be of any age.
            is_old = resident and message.retained and home.doubt(resident, time.monotonic())
            if resident and resident.totals and not is_old:
                self.recorder.totals(wearer, resident.totals, now)

    def _receive_alerts(self, wearer: str, payload: bytes) -> None:
        before = (known := self.home.residents.get(wearer)) and known.alerts
        self.home.set_alerts(wearer, payload)
        if (resident := self.home.residents.get(wearer)) and resident.alerts != before:
            self.on_alert()
            self._record_open_alerts(resident)
            self._has_news.set()

    def _record_open_alerts(self, resident: Resident) -> None:
        simulated = bool(resident.status and resident.status.simulated) or None
        for alert in resident.alerts:
            self.recorder.open_alert(resident.wearer, alert, time.time(), simulated)

    def _record_present_state(self) -> None:
        for resident in self.home.residents.values():
            self.database.write(records.save_resident, resident.known)
            self._record_open_alerts(resident)

    def _receive_status(self, wearer: str, message: Message) -> None:
        if not message.payload:
            self.remove(wearer)
            return
        now = time.monotonic()
        self.home.set_status(wearer, message.payload, now, time.time(), retained=message.retained)
        if (resident := self.home.residents.get(wearer)) and resident.status:
            self.recorder.resident(resident.known)
            self.commands.on_status(wearer, resident.status)

    def _receive_candidacy(self, wearer: str, payload: bytes) -> None:
        if candidacy := read_candidacy(payload):
            self.recorder.catch_up(wearer, candidacy.record, time.time())
            self._has_news.set()

    def _watch(self, now: float, unix_now: float) -> None:
        home = self.home
        for wearer, resident in home.residents.items():
            seen = None if home.doubt(resident, now) else resident.status
            self.recorder.watch(
                wearer, seen.activity if seen and seen.monitored else None, unix_now
            )
        needed = {resident.known.gateway for resident in home.residents.values()}
        silent = [
            name for name in needed if name and home.is_connected and home.is_silent(name, now)
        ]
        self.recorder.outages([f"The gateway {name} was silent" for name in silent], unix_now)
        if home.is_connected:
            self._listened_until = unix_now

    def _flush(self) -> None:
        ran_s, self._flushed_at = time.monotonic() - self._flushed_at, time.monotonic()
        self.recorder.flush()
        self.database.write(records.save_progress, ran_s, self._listened_until)
