"""One device's notifications, queued as they come and decoded when a window needs them."""

import time
from collections import deque
from collections.abc import Iterator

from engines.layout import Sensor, sensors_at
from gateway.motion.clock import ClockFit
from gateway.motion.samples import Samples
from gateway.sensors.drivers.driver import Driver, Notification

# Minutes of data. Only a pipeline that has stopped turning lets it fill.
_LONGEST_QUEUE = 4096


class SensorStream:
    """`receive` belongs to the link's thread and `drain` to the pipeline's."""

    def __init__(self, position: str, driver: Driver) -> None:
        self.position = position
        self.driver = driver
        self.sensors = sensors_at([position], driver.kinds)
        self.clock = ClockFit()
        self.last_heard = -float("inf")
        self._queue: deque[Notification] = deque(maxlen=_LONGEST_QUEUE)

    def receive(self, uuid: str, data: bytes | bytearray, arrival: float | None = None) -> None:
        self.last_heard = time.monotonic() if arrival is None else arrival
        self._queue.append((self.last_heard, uuid, data))

    def drain(self) -> Iterator[tuple[Sensor, Samples]]:
        """The queued samples, on the gateway's clock."""
        queue = self._queue
        for burst in self.driver.decode([queue.popleft() for _ in range(len(queue))]):
            self.clock.observe(burst.completed, burst.arrivals)
            times = self.clock.to_gateway(burst.times)
            for kind, values in burst.readings.items():
                yield Sensor(self.position, kind), Samples(times, values)
