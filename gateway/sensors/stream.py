"""One device's notifications, queued as they come and decoded when a window needs them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from engines.layout import Float32, Float64, Kind, Sensor, sensors_at
from gateway.motion.clock import ClockFit, CountedClockFit
from gateway.motion.samples import Samples
from gateway.sensors.drivers.driver import Burst, Driver, Notification, Payload
from gateway.sensors.health import Delivery

# A minute or more of data. Only a pipeline that has stopped turning lets it fill.
_LONGEST_QUEUE = 4096

LinkState = Literal["searching", "connecting", "streaming"]
# Times on the gateway's clock, and the readings taken at them.
Block = tuple[Float64, Mapping[Kind, Float32]]
Correct = Callable[[Float64, Mapping[Kind, Float32]], Block]


class SensorStream:
    """The link's thread receives and sets `state`. The pipeline's thread drains."""

    def __init__(self, position: str, driver: Driver) -> None:
        self.position = position
        self.driver = driver
        self.sensors = sensors_at([position], driver.kinds)
        self._new_clock = ClockFit if driver.has_clock else CountedClockFit
        self.clock = self._new_clock()
        self.delivery = Delivery()
        self.state: LinkState = "streaming"
        self.radio_is_down: Callable[[], bool] = lambda: False
        self.signal_dbm: int | None = None
        self.last_heard = self.last_drained = self.last_sampled = -float("inf")
        self._queue: deque[Notification] = deque(maxlen=_LONGEST_QUEUE)
        self._blocks: deque[Block] = deque(maxlen=_LONGEST_QUEUE)
        # A technician's command gets a copy of each block, and may keep the sensor out of service.
        self.decoding = threading.Lock()
        self.taps: dict[object, deque[Block]] = {}
        self.borrowers: set[object] = set()

    @property
    def out_of_service(self) -> bool:
        return bool(self.borrowers)

    def receive(self, uuid: str, data: Payload, arrival: float | None = None) -> None:
        self.last_heard = time.monotonic() if arrival is None else arrival
        self._queue.append((self.last_heard, uuid, data))

    def lateness_s(self) -> dict[Sensor, float]:
        """Nothing is waited for from a link that is down, or a gyroscope that is not there."""
        driver, up = self.driver, self.state == "streaming" and not self.borrowers
        return {
            s: driver.lateness_s if up and s.kind in driver.kinds else 0.0 for s in self.sensors
        }

    def take(self) -> list[Notification]:
        return [self._queue.popleft() for _ in range(len(self._queue))]

    def pump(self) -> None:
        """Decode what has come, for `drain` and the taps. Any thread may."""
        with self.decoding:
            blocks = list(self.decode(self.take()))
            for reader in (self._blocks, *self.taps.values()):
                reader.extend(blocks)

    def drain(self, correct: Correct | None = None) -> Iterator[tuple[Sensor, Samples]]:
        self.pump()
        while self._blocks:
            block = self._blocks.popleft()
            times, readings = correct(*block) if correct else block
            for kind, values in readings.items():
                yield Sensor(self.position, kind), Samples(times, values)

    def decode(self, notifications: list[Notification]) -> Iterator[Block]:
        # All that share a clock are observed before any is placed, so that they stay in order.
        observed: list[Burst] = []
        for burst in self.driver.decode(notifications):
            if burst.restarted or not self.driver.has_clock:
                yield from self._place(observed)
                observed = []
            if burst.restarted:
                self.clock = self._new_clock()
            self.clock.observe(burst.completed, burst.arrivals)
            observed.append(burst)
        yield from self._place(observed)
        if notifications:
            self.last_drained = notifications[-1][0]

    def _place(self, bursts: list[Burst]) -> Iterator[Block]:
        for burst in bursts:
            times = self.clock.to_gateway(burst.times)
            if "accelerometer" in burst.readings:
                self.last_sampled = float(burst.arrivals[-1])
                self.delivery.add(times, burst.period_s * (1 + self.clock.drift))
            yield times, burst.readings
