"""A paho client for a configured broker, that keeps trying and says so."""

import logging
import socket
import ssl
import sys
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from engines.errors import KinegateError
from gateway.config import BrokerConfig
from gateway.reminder import Reminder

log = logging.getLogger(__name__)

# The broker sends the will after one and a half of these without a word.
_KEEPALIVE_S = 20


def make_client(broker: BrokerConfig, client_id: str, on_connect: Callable[[], None]) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id)
    # An exception in a callback would end paho's thread with the client still "connected".
    client.suppress_exceptions = True
    client.enable_logger(logging.getLogger("paho"))
    client.reconnect_delay_set(1, 5)
    _secure(client, broker)
    host, port = broker.endpoint
    trouble, lost = Reminder(log), Reminder(log)

    def connected(_client: Client, _data: Any, _flags: Any, reason: ReasonCode, *_: Any) -> None:
        if reason.is_failure:
            trouble.warn(f"broker {host}:{port} refuses us ({reason}); check username and password")
            return
        trouble.forget()
        log.info("connected to broker %s:%d", host, port)
        on_connect()

    def unreachable(*_: object) -> None:
        # paho passes no cause, but calls this while it handles the exception.
        hint = " For a broker without TLS, set tls = false." if broker.uses_tls else ""
        trouble.warn(f"cannot reach broker {host}:{port} ({sys.exc_info()[1]}); retrying.{hint}")

    def dropped(_client: Client, _data: Any, _flags: Any, reason: ReasonCode, *_: Any) -> None:
        if reason.is_failure:
            lost.warn(f"broker {host}:{port} closed the connection; retrying")

    def send_at_once(_client: Client, _data: Any, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    client.on_connect, client.on_connect_fail = connected, unreachable
    client.on_disconnect, client.on_socket_open = dropped, send_at_once
    return client


def start_client(client: Client, broker: BrokerConfig) -> None:
    """Connect in the background, and again after every loss."""
    client.connect_async(*broker.endpoint, _KEEPALIVE_S)
    client.loop_start()


def _secure(client: Client, broker: BrokerConfig) -> None:
    if broker.uses_tls:
        try:
            client.tls_set_context(ssl.create_default_context(cafile=broker.ca_file))
        except OSError as error:
            raise KinegateError(f"broker.ca_file: cannot use {broker.ca_file}: {error}") from error
    if broker.username:
        secret = broker.password_file and broker.password_file.read_bytes().rstrip(b"\r\n")
        client.username_pw_set(broker.username, secret)  # type: ignore[arg-type]
