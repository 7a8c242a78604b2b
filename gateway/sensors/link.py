"""Keeps one sensor streaming."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from bleak import BleakClient

from gateway.reminder import Reminder
from gateway.sensors.drivers.driver import Write
from gateway.sensors.radio import CALL_TIMEOUT_S, Radio, explain
from gateway.sensors.stream import SensorStream

log = logging.getLogger(__name__)

_RETRY_S = 0.5


class Link:
    def __init__(self, name: str, address: str, stream: SensorStream, radio: Radio) -> None:
        self._name = f"{name} ({address})"
        self._address = address
        self._stream = stream
        self._radio = radio
        self._trouble = Reminder(log)

    async def run(self) -> None:
        """Connect, stream and reconnect until cancelled."""
        log.info("%s: looking for the sensor", self._name)
        while True:
            try:
                cause = await self._connection()
            except Exception as error:  # No failure of one link may end the daemon.
                cause = explain(error)
            self._trouble.warn(f"{self._name}: {cause}; reconnecting")
            await asyncio.sleep(_RETRY_S)

    async def _connection(self) -> str:
        """Stream for the life of one connection, and say what ended it."""
        driver, dropped = self._stream.driver, asyncio.Event()
        client = await self._radio.connect(self._address, dropped.set)
        try:
            for uuid in driver.notify_uuids:
                subscribing = client.start_notify(uuid, self._receiver(uuid))
                await asyncio.wait_for(subscribing, CALL_TIMEOUT_S)
            await _send(client, driver.start())
            log.info("%s: connected", self._name)
            return await self._watch(dropped)
        finally:
            if not dropped.is_set():
                await _attempt(_send(client, driver.stop()))
            # Also after a drop: only this closes the client's D-Bus socket.
            await _attempt(client.disconnect())

    def _receiver(self, uuid: str) -> Callable[[object, bytearray], None]:
        receive = self._stream.receive
        return lambda _, data: receive(uuid, data)

    async def _watch(self, dropped: asyncio.Event) -> str:
        """Watches the data, because a link can die with `is_connected` still true."""
        driver, started = self._stream.driver, time.monotonic()
        while True:
            deadline = max(started, self._stream.last_heard) + driver.longest_silence_s
            if (left := deadline - time.monotonic()) <= 0:
                return f"refuses to stream ({driver.refusal})" if driver.refusal else "went silent"
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(dropped.wait(), left)
                return "link lost"


async def _send(client: BleakClient, writes: Iterable[Write]) -> None:
    for uuid, data in writes:
        await asyncio.wait_for(client.write_gatt_char(uuid, data, response=True), CALL_TIMEOUT_S)


async def _attempt(farewell: Awaitable[None]) -> None:
    with suppress(Exception):
        await asyncio.wait_for(farewell, CALL_TIMEOUT_S)
