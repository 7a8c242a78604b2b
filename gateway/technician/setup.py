"""`kinegate setup`."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engines.errors import KinegateError
from gateway.config.paths import SYSTEM_CONFIG
from gateway.config.schema import Config, DeviceConfig, Name
from gateway.motion.samples import POSITIONS
from gateway.storage import history
from gateway.technician.assign import Assigner
from gateway.technician.broker_setup import BrokerChoice, choose_broker
from gateway.technician.config_editor import ConfigEditor
from gateway.technician.context import CommandContext, reload_daemon, wearer_and_position_by_address
from gateway.technician.gateway_setup import choose_gateway_name, choose_time_zone
from gateway.technician.notify_setup import choose_step


@dataclass
class SetupOptions:
    """The command-line options. Whatever they leave out is asked."""

    gateway: str | None = None
    wearer: str | None = None
    positions: list[str] = field(default_factory=list)
    # By position: an address, or the end of an advertised name.
    sensors: dict[str, str] = field(default_factory=dict)
    # Keys of the broker's table.
    broker: dict[str, Any] = field(default_factory=dict)
    test_broker: bool = True
    # Whether the sensors are added beside those that the positions have.
    as_spares: bool = False
    # Holds the URL of a notification step to add.
    notify_url_file: Path | None = None
    # Whether a history under the new wearer's name is their own.
    is_returning: bool = False


@dataclass
class SetupReport:
    config_file: Path
    wearer: str
    sensors: dict[str, DeviceConfig]
    broker: BrokerChoice
    daemon_reloaded: bool
    new_spares: dict[str, DeviceConfig]
    # The steps that hear of the wearer's fall.
    fall_steps: list[str]

    passed = True

    def payload(self) -> dict[str, Any]:
        return {
            "config": str(self.config_file),
            "wearer": self.wearer,
            "sensors": {position: dict(device) for position, device in self.sensors.items()},
            "new_spares": {position: dict(device) for position, device in self.new_spares.items()},
            "fall_steps": self.fall_steps,
            "broker_works": self.broker.works,
            "daemon_reloaded": self.daemon_reloaded,
        }

    def lines(self) -> list[str]:
        usual = self.config_file == SYSTEM_CONFIG
        flag = "" if usual else f" --config {shlex.quote(str(self.config_file))}"
        sudo = "sudo " if usual else ""
        start = "sudo systemctl start kinegate" if usual else f"kinegate run{flag}"
        stopped = ["Nobody is monitored until you start the daemon:", f"  {start}"]
        told = (
            f"A fall goes to {', then '.join(self.fall_steps)}."
            if self.fall_steps
            else "WARNING: a fall goes only to the broker, so it wakes nobody until you set up "
            "Home Assistant, the ward page or a notification."
        )
        return [
            f"Saved {self.wearer} in {self.config_file}:",
            *(f"  {p:6} {device.driver:10} {device.address}" for p, device in self.sensors.items()),
            *(f"  {p:6} {d.driver:10} {d.address}, a spare" for p, d in self.new_spares.items()),
            *([f"The daemon now monitors {self.wearer}."] if self.daemon_reloaded else stopped),
            told,
            "Next, put the sensors on and run:",
            f"  {sudo}kinegate calibrate wearer --wearer {self.wearer}{flag}",
            f"  {sudo}kinegate test {self.wearer}{flag}",
        ]


def set_up(context: CommandContext, options: SetupOptions) -> SetupReport:
    """Nothing is written until everything is known."""
    file = ConfigEditor(context.config_file)
    file.require_writable()
    config, table = file.partial_config(), file.table()
    with context.open_sensors(config if file.path.exists() else None) as access:
        access.scan(0)  # A missing adapter is reported before any question.
        asks = not config.wearers and "broker" not in table
        broker = choose_broker(context, file, options.broker, asks=asks, tests=options.test_broker)
        changes: dict[tuple[str, ...], Any] = {}
        if options.gateway is not None or not table.get("gateway"):
            others = broker.gateways - {table.get("gateway")}
            changes["gateway",] = choose_gateway_name(context, options.gateway, others)
        changes |= {("broker", key): value for key, value in broker.keys.items()}
        if not config.wearers and (zone := choose_time_zone(context, config.care)):
            changes["care", "timezone"] = zone

        wearer = _wearer(context, config, options.wearer)
        if wearer not in config.wearers and not options.is_returning:
            _require_no_one_elses_history(context, config, wearer)
        step = choose_step(context.screen, file.path, config, wearer, options.notify_url_file)
        changes |= step.changes() if step else {}
        before = config.wearers[wearer].devices if wearer in config.wearers else {}
        positions = _positions(context, options, before)
        if options.as_spares and (empty := [p for p in positions if p not in before]):
            raise KinegateError(f"--spare: {wearer} has no {empty[0]} sensor yet. Add that first.")
        reserved = _reserved_sensors(config, wearer, [] if options.as_spares else positions)
        assigner = Assigner(access, context.screen, reserved)
        with context.screen.panel(f"Set up {wearer}"):
            assigned = assigner.assign(positions, options.sensors)
        if not assigned:
            raise KinegateError("no sensor was assigned, so nothing was changed.")
        # A sensor that has moved to another position leaves its old one empty.
        after = {p: d for p, d in before.items() if d not in assigned.values()} | assigned
        if options.as_spares:
            after = before
            for position, spare in assigned.items():
                spares = [*config.wearers[wearer].devices_with_spares[position][1:], spare]
                changes["wearers", wearer, position, "spares"] = [*map(dict, spares)]
        for position in POSITIONS:
            if (device := after.get(position)) != before.get(position):
                changes["wearers", wearer, position] = device and dict(device)
        with context.saving():
            file.save(changes)
            if broker.password is not None:
                file.write_new_file(broker.password_file(file), broker.password.encode())
            if step:
                file.write_new_file(step.url_file, f"{step.url}\n".encode())
            reloaded = reload_daemon(access, context.screen)
    sensors: dict[str, DeviceConfig] = {p: after[p] for p in POSITIONS if p in after}
    return SetupReport(
        context.config_file,
        wearer,
        sensors,
        broker,
        reloaded,
        assigned if options.as_spares else {},
        list(context.load().fall_steps(wearer)),
    )


def _wearer(context: CommandContext, config: Config, given: str | None) -> str:
    if config.wearers and given is None:
        context.screen.say(f"Wearers so far: {', '.join(config.wearers)}. A new name adds one.")
    question = "A name for the wearer, such as room-12; it appears in alerts"
    default = "room-0" if context.simulated else None
    return context.answer(Name, given, question, "--wearer", default)


def _require_no_one_elses_history(context: CommandContext, config: Config, wearer: str) -> None:
    """A room's next resident would take over the falls and the trends of its last."""
    has_history = False
    # A store that cannot be read must not keep anybody from being monitored.
    with suppress(KinegateError, OSError), history.opened(config.storage.folder) as db:
        has_history = wearer in history.wearers_with_history(db)
    question = f"{wearer} has been monitored here before. Is it the same person?"
    if has_history and not context.screen.confirm(question):
        raise KinegateError(
            f"{wearer} has a history here. If it is the same person, add --returning. Otherwise "
            f"choose another name, or write their report and run `kinegate erase {wearer}`."
        )


def _positions(
    context: CommandContext, options: SetupOptions, before: dict[str, DeviceConfig]
) -> list[str]:
    chosen = {*options.positions, *options.sensors}
    while before and not chosen:
        question = f"Which sensor to swap or add ({', '.join(POSITIONS)} or all)"
        answer = context.screen.ask(question, "--position").lower()
        chosen = {p for p in POSITIONS if p in answer or answer == "all"}
    return [position for position in POSITIONS if position in chosen or not chosen]


def _reserved_sensors(
    config: Config, wearer: str, positions: list[str]
) -> dict[str, tuple[str, str]]:
    """By address: the wearer and position of each sensor that is not up for assignment."""
    own = config.wearers[wearer].devices if wearer in config.wearers else {}
    free = {own[position].address for position in positions if position in own}
    places = wearer_and_position_by_address(config)
    return {address: place for address, place in places.items() if address not in free}
