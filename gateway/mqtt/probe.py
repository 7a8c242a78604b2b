"""A short connection to the broker, for commands that are not the daemon."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, Queue

from paho.mqtt.client import Client, MQTTMessage

from engines.errors import KinegateError
from gateway.config.schema import BrokerConfig
from gateway.mqtt.connection import BrokerConnection, Session
from gateway.mqtt.topics import gateway_topic, wearer_topic

_TIMEOUT_S = 6.0

# What the connection's threads have to tell. A string is a problem.
_Inbox = Queue[Session | MQTTMessage | str]


class Probe:
    def __init__(self, name: str, inbox: _Inbox) -> None:
        self._name, self._inbox = name, inbox
        session = self._next("does not answer. Check its host and port, and the network.")
        assert isinstance(session, Session)
        self.client = session.client

    def retained(self, topics: list[str]) -> dict[str, bytes]:
        self.client.subscribe([(topic, 0) for topic in topics])
        found = self.round_trip()
        self.client.unsubscribe(topics)
        return {message.topic: bytes(message.payload) for message in found if message.retain}

    def round_trip(self) -> list[MQTTMessage]:
        """Proves that the broker has dealt with all before it. Returns what came meanwhile."""
        # Every gateway may read and write here, and none takes this for a wearer's status.
        topic = wearer_topic(f"probe.{uuid.uuid4().hex}", "status")
        self.client.subscribe(topic, qos=1)
        self.client.publish(topic, "probe", qos=1)
        came: list[MQTTMessage] = []
        while not came or came[-1].topic != topic:
            message = self._next("drops our messages. Let its ACL read and write kinegate/#.")
            came += [message] if isinstance(message, MQTTMessage) else []
        return came

    def _next(self, otherwise: str) -> Session | MQTTMessage:
        try:
            news = self._inbox.get(timeout=_TIMEOUT_S)
        except Empty:
            raise KinegateError(f"broker {self._name} {otherwise}") from None
        if isinstance(news, str):
            raise KinegateError(news)
        return news


@contextmanager
def open_probe(broker: BrokerConfig) -> Iterator[Probe]:
    inbox: _Inbox = Queue()

    def prepare(client: Client) -> None:
        client.on_message = lambda _client, _data, message: inbox.put(message)

    connection = BrokerConnection(
        broker, "", prepare=prepare, on_connect=inbox.put, complain=inbox.put
    )
    connection.start()
    try:
        yield Probe("{}:{}".format(*broker.endpoint), inbox)
    finally:
        connection.stop()


def probe_broker(broker: BrokerConfig) -> set[str]:
    """The gateways that are online. Raises KinegateError unless a message gets there and back."""
    with open_probe(broker) as probe:
        statuses = probe.retained([gateway_topic("+")])
    return {topic.split("/")[2] for topic, status in statuses.items() if status == b"online"}
