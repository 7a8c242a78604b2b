"""The links to a set of configured sensors."""

import hashlib
import os
import socket
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from engines.errors import KinegateError
from gateway.config import BluetoothConfig, WearerConfig
from gateway.sensors.drivers import find_driver
from gateway.sensors.link import Link
from gateway.sensors.radio import Radio
from gateway.sensors.stream import SensorStream


class Fleet:
    def __init__(self, wearers: Mapping[str, WearerConfig], bluetooth: BluetoothConfig) -> None:
        self.radio = Radio(bluetooth.adapters)
        self.streams: dict[str, list[SensorStream]] = {name: [] for name in wearers}
        self._links: dict[str, Link] = {}
        for name, wearer in wearers.items():
            for position, device in wearer.devices.items():
                stream = SensorStream(position, find_driver(device.driver)())
                self.streams[name].append(stream)
                self._links[device.address] = Link(
                    f"{name} {position}",
                    device.address,
                    stream,
                    self.radio,
                    acquire_notify=bluetooth.acquire_notify,
                )

    def work(self) -> list[Coroutine[Any, Any, None]]:
        return [self.radio.scan(), *(link.run() for link in self._links.values())]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Another kinegate would close our links as stale, and so end the monitoring."""
        bus = hashlib.sha256(os.environb.get(b"DBUS_SYSTEM_BUS_ADDRESS", b"")).hexdigest()[:16]
        with ExitStack() as claims:
            for address in self._links:
                # The kernel frees an abstract socket's name when its process dies.
                claim = claims.enter_context(socket.socket(socket.AF_UNIX))
                try:
                    claim.bind(f"\0kinegate/{bus}/{address}")
                except OSError as error:
                    problem = (
                        f"the sensor {address} is in use by another kinegate. Stop that one first."
                    )
                    raise KinegateError(problem) from error
            yield
