"""Each wearer's retained activity, and a status that expires unless the pipeline renews it."""

import time
from collections.abc import Iterable

from gateway.events import Event, iso_time
from gateway.mqtt.publisher import Publisher
from gateway.mqtt.topics import wearer_topic
from gateway.recognition.labels import UNKNOWN
from gateway.recognition.wearer import Wearer

_RENEW_AFTER_S = 20.0
_VALID_FOR_S = 60.0


class WearerTopics:
    def __init__(self, wearer: Wearer, publisher: Publisher) -> None:
        self._name, self._watch = wearer.name, wearer.activity
        self._publisher = publisher
        self._published: tuple[object, ...] = ()
        self._renew_at = 0.0
        self._retain_activity(UNKNOWN)

    def announce(self, event: Event) -> None:
        self._publisher.publish(event)
        if event.event_type == "activity":
            self._retain_activity(str(event.details["activity"]))

    def keep_status(self, now: float) -> None:
        state = (self._watch.monitored, self._watch.heard)
        if state != self._published or now >= self._renew_at:
            self._published, self._renew_at = state, now + _RENEW_AFTER_S
            positions = dict.fromkeys(sensor.position for sensor in self._watch.heard)
            self._retain_status(None if self._watch.monitored else "no_data", positions)

    def sign_off(self) -> None:
        self._retain_activity(UNKNOWN)
        self._retain_status("stopped", ())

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
