"""One file per maker. A driver turns bytes into samples and does no I/O."""

from collections.abc import Callable

from gateway.sensors.drivers.driver import Driver
from gateway.sensors.drivers.movesense import Movesense

DRIVERS: dict[str, Callable[[], Driver]] = {"movesense": Movesense}
