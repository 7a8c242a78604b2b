"""A technician's command's access to the configuration, sensors, broker and terminal."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from engines.errors import KinegateError
from gateway.config.schema import BrokerConfig, Config, DeviceConfig, load_config
from gateway.control.sensor_access import SensorAccess
from gateway.core.suggest import require_wearer
from gateway.core.validation import describe
from gateway.technician.screen import Screen


@dataclass
class CommandContext:
    """Of a real gateway, or of a simulated one. `changed` is set once anything is saved."""

    config_file: Path
    screen: Screen
    open_sensors: Callable[[Config | None], AbstractContextManager[SensorAccess]]
    # Returns the gateways that are running on it.
    probe_broker: Callable[[BrokerConfig], set[str]]
    simulated: bool = False
    changed: bool = False

    def load(self) -> Config:
        return load_config(self.config_file)

    def load_in_use(self) -> Config:
        """With the sensors that the daemon is using, and no spares."""
        if not (config := self.load()).has_spares:
            return config
        with self.open_sensors(config) as access:
            return config_in_use(config, access.overview())

    def choose_wearer(self, config: Config, name: str | None) -> str:
        if name is None and len(config.wearers) == 1:
            return next(iter(config.wearers))
        if name is None and config.wearers:
            names = ", ".join(config.wearers)
            name = self.screen.ask(f"Which wearer ({names})", f"--wearer ({names})")
        return require_wearer(name or "", config.wearers)

    def answer(
        self, kind: Any, given: str | None, question: str, flag: str, default: str | None
    ) -> str:
        """What was given with `flag`, or else is asked until it is valid for the type `kind`."""
        while True:
            text = self.screen.ask(question, flag, default) if given is None else given
            try:
                return str(TypeAdapter(kind).validate_python(text))
            except ValidationError as error:
                if given is not None or not self.screen.interactive:
                    raise KinegateError(f"{flag}: {describe(error)}") from error
                self.screen.say(f"Not that: {describe(error)}.", "yellow")

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Ignores signals meanwhile, so that files which belong together are all written."""
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        before = [signal.signal(number, signal.SIG_IGN) for number in numbers]
        self.changed = True
        try:
            yield
        finally:
            for number, handler in zip(numbers, before, strict=True):
                signal.signal(number, handler)


def real_context(config_file: Path, screen: Screen) -> CommandContext:
    # Late imports: a command that needs no sensors does not pay for bleak or paho.
    def open_sensors(config: Config | None) -> AbstractContextManager[SensorAccess]:
        from gateway.control import socket_sensors

        return socket_sensors.open_sensors(config)

    def probe_broker(broker: BrokerConfig) -> set[str]:
        from gateway.mqtt import probe

        try:
            return probe.probe_broker(broker)
        except OSError as error:
            fix = "Correct the broker's table in the configuration, or use sudo."
            raise KinegateError(f"{error.filename}: {error.strerror}. {fix}") from error

    return CommandContext(config_file, screen, open_sensors, probe_broker)


def config_in_use(config: Config, overview: dict[str, Any] | None) -> Config:
    """With no daemon, each position's first sensor is taken to be in use."""
    spares = {
        (name, position): health.get("spare")
        for name, wearer in (overview["wearers"] if overview else {}).items()
        for position, health in wearer["sensors"].items()
    }
    return config.with_devices_in_use(spares)


def wearer_and_position_by_address(config: Config) -> dict[str, tuple[str, str]]:
    """Each sensor's wearer and position, by address."""
    return {device.address: (device.wearer, device.position) for device in config.devices}


def worn_devices(config: Config, wearer: str, needed: str | None) -> dict[str, DeviceConfig]:
    devices = config.wearers[wearer].devices
    if needed and needed not in devices:
        raise KinegateError(f"{wearer} has no {needed} sensor, only: {', '.join(devices)}.")
    return devices


def reload_daemon(access: SensorAccess, screen: Screen) -> bool:
    """Returns whether a daemon is running and has reloaded. A failure is only a warning."""
    try:
        runs = access.overview() is not None  # Asked first: a reload may close the socket.
        access.reload()
        return runs
    except KinegateError as error:
        screen.say(f"Saved, but the daemon did not take it up: {error}", "bold yellow")
        return False
