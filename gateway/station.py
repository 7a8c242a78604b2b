"""The live pipeline: queued notifications in, MQTT out, on a thread of its own."""

import asyncio
import threading
import time
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from typing import Any

from engines.failover import EngineStatus, FailoverEngine
from gateway.mqtt.publisher import Publisher
from gateway.mqtt.status import WearerTopics
from gateway.mqtt.topics import gateway_topic
from gateway.recognition.models import Bundles
from gateway.recognition.pipeline import Pipeline
from gateway.recognition.wearer import Wearer
from gateway.sensors.stream import SensorStream
from gateway.tasks import run_until_one_ends

# A healthy link has delivered a window's last samples this soon after its end.
_SETTLING_S = 0.25
_LONGEST_SLEEP_S = 1.0


class Station:
    def __init__(
        self,
        streams: Mapping[str, Sequence[SensorStream]],
        bundles: Bundles,
        engines: Sequence[FailoverEngine],
        publisher: Publisher,
    ) -> None:
        # The aligners read these at each window, so a link that is down is not waited for.
        self._lateness_s = {
            name: {s: late for own in worn for s, late in own.lateness_s().items()}
            for name, worn in streams.items()
        }
        wearers = [Wearer(name, self._lateness_s[name], bundles) for name in streams]
        self._streams = streams
        self._pipeline = Pipeline(wearers, engines)
        self._engines = engines
        self._engine_statuses: list[EngineStatus] = []
        self._publisher = publisher
        self._topics = {
            wearer.name: WearerTopics(wearer, streams[wearer.name], publisher) for wearer in wearers
        }

    def turn(self, now: float) -> float:
        """Decide and publish what is due. Returns the time for the next turn."""
        for wearer in self._pipeline.wearers:
            # Decoding a second of packets at once costs little more than decoding one.
            if now >= wearer.due:
                for stream in self._streams[wearer.name]:
                    self._lateness_s[wearer.name] |= stream.lateness_s()
                    for sensor, samples in stream.drain():
                        wearer.push(sensor, samples)
        for event in self._pipeline.advance(now):
            self._topics[event.wearer].announce(event)
        for topics in self._topics.values():
            topics.keep_status(now)
        self._report_engines()
        self._publisher.keep_up()
        due = min(wearer.due for wearer in self._pipeline.wearers)
        return max(due, now) + _SETTLING_S

    async def serve(self, sources: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Run beside the sources of notifications until one ends, or until SIGTERM or SIGINT."""
        stop = threading.Event()
        turning = asyncio.create_task(asyncio.to_thread(self._turn_until, stop))
        try:
            await run_until_one_ends([asyncio.wait([turning]), *sources])
        finally:
            stop.set()
            await turning

    def _report_engines(self) -> None:
        if (statuses := [engine.status for engine in self._engines]) != self._engine_statuses:
            activity, falls = self._engine_statuses = statuses
            state = activity._asdict() | {"falls": falls._asdict()}
            self._publisher.retain(gateway_topic(self._publisher.gateway, "engine"), state)

    def _turn_until(self, stop: threading.Event) -> None:
        with self._publisher:
            try:
                while not stop.is_set():
                    next_turn = self.turn(time.monotonic())
                    stop.wait(min(next_turn - time.monotonic(), _LONGEST_SLEEP_S))
            finally:
                for topics in self._topics.values():
                    topics.sign_off()
