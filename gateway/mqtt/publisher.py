"""Events and retained states to the broker. Never waits for it, except when stopping."""

import json
import logging
import threading
import time
from collections.abc import Mapping
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode

from gateway.config import BrokerConfig
from gateway.events import Event
from gateway.mqtt.client import make_client, start_client
from gateway.mqtt.topics import gateway_topic, wearer_topic
from gateway.reminder import Reminder

log = logging.getLogger(__name__)

_LONGEST_BACKLOG = 20_000
_FAREWELL_TIMEOUT_S = 3.0


class Publisher:
    """Used from one thread. Events wait in memory while the broker is away; states do not queue.

    A simulated gateway marks its events as such, and leaves nothing retained behind.
    """

    def __init__(self, broker: BrokerConfig, gateway: str, *, simulated: bool = False) -> None:
        self.gateway = gateway
        self._broker = broker
        self._simulated = simulated
        self._states: dict[str, str] = {}
        self._greeting_id: int | None = None
        self._greeted = threading.Event()
        self._overflow = Reminder(log)
        self._client = make_client(broker, f"kinegate-{gateway}", self._greet)
        self._client.on_publish = self._acknowledged
        self._client.max_queued_messages_set(_LONGEST_BACKLOG)
        self._client.will_set(gateway_topic(gateway), "offline", qos=1, retain=True)

    def __enter__(self) -> "Publisher":
        start_client(self._client, self._broker)
        return self

    def __exit__(self, *_: object) -> None:
        if self._client.is_connected():
            self._say_farewell()
        else:
            log.warning("stopping without a broker: events not yet sent are lost")
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, event: Event) -> None:
        payload = event.payload(time.time() - time.monotonic())
        sent = self._client.publish(wearer_topic(event.wearer, "event"), self._json(payload), qos=1)
        if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            self._overflow.warn("the backlog for the broker is full: new events are being lost")

    def retain(self, topic: str, state: str | Mapping[str, object]) -> None:
        self._states[topic] = state if isinstance(state, str) else self._json(state)
        if self._client.is_connected():
            self._client.publish(topic, self._states[topic], qos=1, retain=True)

    def keep_up(self) -> None:
        """Call often. Restores the states after each connect, for a broker that lost them."""
        if self._greeted.is_set():
            self._greeted.clear()
            self._send_states(self._states)

    def _json(self, fields: Mapping[str, object]) -> str:
        return json.dumps({**fields, "simulated": True} if self._simulated else fields)

    def _send_states(self, states: Mapping[str, str]) -> None:
        for topic, state in states.items():
            self._client.publish(topic, state, qos=1, retain=True)

    def _greet(self) -> None:
        topic = gateway_topic(self.gateway)
        self._greeting_id = self._client.publish(topic, "online", qos=1, retain=True).mid

    def _acknowledged(self, _client: Client, _data: Any, message_id: int, *_: Any) -> None:
        # By now paho has resent what the last connection left over, so no old state can follow.
        if message_id == self._greeting_id:
            self._greeting_id = None
            self._greeted.set()

    def _say_farewell(self) -> None:
        """A clean disconnect sends no will, so say it ourselves."""
        self._send_states(dict.fromkeys(self._states, "") if self._simulated else self._states)
        last_word = "" if self._simulated else "offline"
        sent = self._client.publish(gateway_topic(self.gateway), last_word, qos=1, retain=True)
        if sent.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
            sent.wait_for_publish(_FAREWELL_TIMEOUT_S)
