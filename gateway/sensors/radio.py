"""The Bluetooth adapter: one scanner for all links, and one connect at a time."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from bleak import BleakAdapter, BleakClient, BleakScanner
from bleak.backends.device import BLEDevice
from bleak.backends.scanner import AdvertisementData
from bleak.exc import BleakBluetoothNotAvailableError
from bleak_retry_connector import close_stale_connections_by_address, establish_connection

from engines.errors import KinegateError
from gateway.reminder import Reminder

log = logging.getLogger(__name__)

# BlueZ can leave a call unanswered for ever.
CALL_TIMEOUT_S = 5.0
_CONNECT_TIMEOUT_S = 25.0
# A scan dies unreported with bluetoothd, so it is started afresh this often.
_SCAN_ROUND_S = 10.0
_SCAN_RETRY_S = 1.0


def explain(error: Exception) -> str:
    if isinstance(error, BleakBluetoothNotAvailableError):
        return str(error.args[0]).rstrip(".")
    return "no answer" if isinstance(error, asyncio.TimeoutError) else str(error) or repr(error)


async def require_adapter() -> None:
    try:
        await asyncio.wait_for(BleakAdapter.get(), CALL_TIMEOUT_S)
    except Exception as error:  # From bleak, D-Bus or the bus socket.
        raise KinegateError(
            f"no usable Bluetooth adapter ({explain(error)}). Check that one is plugged in, that "
            "bluetooth.service is running, and that `bluetoothctl power on` works for this user."
        ) from error


class Radio:
    """`scan` must be running for `connect` to find anything."""

    def __init__(self) -> None:
        self._sought: dict[str, asyncio.Future[BLEDevice]] = {}
        self._seeking = asyncio.Event()
        self._all_found = asyncio.Event()
        self._connecting = asyncio.Lock()

    async def scan(self) -> None:
        """Scan whenever a sensor is missing, and only then: scanning takes air time from links."""
        trouble = Reminder(log)
        while await self._seeking.wait():
            try:
                await asyncio.wait_for(self._scan_round(), _SCAN_ROUND_S + 2 * CALL_TIMEOUT_S)
            except Exception as error:
                trouble.warn(f"cannot scan for sensors ({explain(error)}); trying again")
                await asyncio.sleep(_SCAN_RETRY_S)

    async def connect(self, address: str, on_drop: Callable[[], None]) -> BleakClient:
        """Wait, for as long as it takes, until the sensor advertises. Then connect."""
        # A link that outlived its owner keeps the sensor from advertising.
        await asyncio.wait_for(close_stale_connections_by_address(address), CALL_TIMEOUT_S)
        device = await self._find(address)
        async with self._connecting:
            connecting = establish_connection(
                BleakClient, device, address, lambda _: on_drop(), max_attempts=1
            )
            return await asyncio.wait_for(connecting, _CONNECT_TIMEOUT_S)

    async def _find(self, address: str) -> BLEDevice:
        self._sought[address] = asyncio.get_running_loop().create_future()
        self._all_found.clear()
        self._seeking.set()
        try:
            return await self._sought[address]
        finally:
            del self._sought[address]
            if not self._sought:
                self._seeking.clear()
                self._all_found.set()

    async def _scan_round(self) -> None:
        async with BleakScanner(self._on_advertisement):
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._all_found.wait(), _SCAN_ROUND_S)

    def _on_advertisement(self, device: BLEDevice, _: AdvertisementData) -> None:
        found = self._sought.get(device.address)
        if found and not found.done():
            found.set_result(device)
