"""Each wearer's retained activity and sensors, and a status that expires unless renewed."""

import math
import time
from collections.abc import Iterable, Sequence

from gateway.events import Event, iso_time
from gateway.mqtt.publisher import Publisher
from gateway.mqtt.topics import wearer_topic
from gateway.recognition.labels import UNKNOWN
from gateway.recognition.wearer import Wearer
from gateway.sensors.stream import SensorStream

_RENEW_AFTER_S = 20.0
_VALID_FOR_S = 60.0


class WearerTopics:
    def __init__(
        self, wearer: Wearer, streams: Sequence[SensorStream], publisher: Publisher
    ) -> None:
        self._name, self._watch = wearer.name, wearer.activity
        self._streams = streams
        self._publisher = publisher
        self._published: tuple[object, ...] = ()
        self._renew_at = 0.0
        self._retain_activity(UNKNOWN)

    def announce(self, event: Event) -> None:
        self._publisher.publish(event)
        if event.event_type == "activity":
            self._retain_activity(str(event.details["activity"]))

    def keep_status(self, now: float) -> None:
        state = (self._watch.monitored, self._watch.heard, [s.state for s in self._streams])
        if state != self._published or now >= self._renew_at:
            self._published, self._renew_at = state, now + _RENEW_AFTER_S
            positions = dict.fromkeys(sensor.position for sensor in self._watch.heard)
            self._retain_status(None if self._watch.monitored else "no_data", positions)
            sensors = {stream.position: _health(stream, now) for stream in self._streams}
            self._publisher.retain(wearer_topic(self._name, "sensors"), sensors)

    def sign_off(self) -> None:
        self._retain_activity(UNKNOWN)
        self._retain_status("stopped", ())
        self._publisher.retain(wearer_topic(self._name, "sensors"), "")

    def _retain_activity(self, activity: str) -> None:
        self._publisher.retain(wearer_topic(self._name, "activity"), activity)

    def _retain_status(self, cause: str | None, positions: Iterable[str]) -> None:
        status = {
            "monitored": cause is None,
            "cause": cause,
            "positions": list(positions),
            "gateway": self._publisher.gateway,
            "valid_until": iso_time(time.time() + _VALID_FOR_S),
        }
        self._publisher.retain(wearer_topic(self._name, "status"), status)


def _health(stream: SensorStream, now: float) -> dict[str, object]:
    flowing, silent_s = stream.state == "streaming", now - stream.last_heard
    rate_hz, loss = stream.delivery.rate_hz, stream.delivery.loss
    return {
        "state": stream.state,
        "rate_hz": round(rate_hz, 1) if flowing and rate_hz else 0,
        "loss": round(loss, 3) if flowing and loss is not None else None,
        "malformed": stream.driver.malformed,
        "signal_dbm": stream.signal_dbm,
        "battery_percent": stream.driver.battery_percent,
        "clock_drift_ppm": round(1e6 * stream.clock.drift),
        "last_heard": iso_time(time.time() - silent_s) if math.isfinite(silent_s) else None,
    }
