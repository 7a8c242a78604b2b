"""The configured steps, each with its way of sending a message."""

from collections.abc import Callable, Collection
from enum import IntEnum
from typing import NamedTuple

from gateway.config.notifications import ALARM
from gateway.config.schema import Config
from gateway.config.secrets import read_url
from gateway.core.alerts import POLICIES, Alert


class Priority(IntEnum):
    CLOSED = 0
    INFO = 1
    WARNING = 2
    # It should wake whoever gets it.
    URGENT = 3


class Message(NamedTuple):
    """Plain text."""

    title: str
    body: str
    priority: Priority
    # For a program: the wearer's name, and a `reminder` event as JSON.
    wearer: str = ""
    event: str = ""


class Step(NamedTuple):
    name: str
    after_s: float
    kinds: Collection[str]
    serves: Callable[[str], bool]
    # Blocks. A KinegateError gives the reason, in words that hold no secret.
    send: Callable[[Message], None]

    @property
    def is_alarm(self) -> bool:
        """The local command only calls. It hears nothing of claims, closings or the broker."""
        return self.name == ALARM

    @property
    def key(self) -> str:
        """In the configuration."""
        return ALARM if self.is_alarm else f"notify.{self.name}"

    def covers(self, alert: Alert) -> bool:
        """An unknown kind, handed over by a newer gateway, counts as a fall."""
        return (alert.kind if alert.kind in POLICIES else "fall") in self.kinds


def load_step(config: Config, name: str) -> Step:
    # Apprise takes over 40 MB, which a gateway without steps is spared.
    from gateway.notify.apprise_service import AppriseService

    own = config.notify[name]
    service = AppriseService(*read_url(own, f"notify.{name}"))
    return Step(name, 60 * own.after_minutes, {*own.kinds, "test"}, own.serves, service.send)


def load_steps(config: Config) -> list[Step]:
    return [load_step(config, name) for name in config.notify]
