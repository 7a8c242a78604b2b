"""Ends the monitoring of someone who has left, and frees their sensors. Their history stays."""

from collections.abc import Iterator
from pathlib import Path

from engines.errors import KinegateError
from gateway.config.schema import Config, load_config
from gateway.control.carer import CarerSession
from gateway.control.client import connect_to_daemon
from gateway.control.requests import ReloadRequest
from gateway.core.alerts import EMERGENCY_KINDS
from gateway.core.suggest import require_wearer
from gateway.mqtt.probe import open_probe
from gateway.mqtt.topics import candidacy_topic
from gateway.storage.ward.upkeep import remove_relatives
from gateway.technician.config_editor import Changes, ConfigEditor


def discharge_wearer(config_file: Path, name: str, by: str | None) -> Iterator[str]:
    """Says what it has done as it goes."""
    config, editor = load_config(config_file), ConfigEditor(config_file)
    require_wearer(name, config.wearers)
    editor.require_writable()
    sensors = ", ".join(device.address for device in config.devices if device.wearer == name)
    with connect_to_daemon(config.storage.folder) as daemon:
        if daemon:
            _require_no_emergency(CarerSession(config, daemon), name)
        is_last = len(config.wearers) == 1
        changes: Changes = {("wearers",): {}} if is_last else {("wearers", name): None}
        editor.save({**changes, **_without_in_steps(config, name)})
        yield f"{name} is out of {config_file}. These sensors are free: {sensors}."
        if daemon:
            _reload(CarerSession(config, daemon), name, by)
    yield from _end_relatives_logins(config, name)
    yield (
        f"Their history is kept. Before you give the name {name} to someone else, write their "
        f"report and run `kinegate erase {name}`."
    )
    try:
        with open_probe(config.broker) as probe:
            others = {topic.split("/")[2] for topic in probe.retained([candidacy_topic("+", name)])}
    except KinegateError:
        yield "The broker did not answer. If other gateways have them too, discharge them there."
    else:
        if others := others - {config.gateway}:
            yield f"Discharge them on {', '.join(sorted(others))} too."
    if is_last:
        yield "Nobody is left on this gateway. Add the next wearer with `kinegate setup`."


def _without_in_steps(config: Config, name: str) -> Changes:
    """Or the room's next resident would be reported to this one's family."""
    return {
        ("notify", key, "wearers"): [other for other in step.wearers if other != name]
        for key, step in config.notify.items()
        if step.wearers and name in step.wearers
    }


def _end_relatives_logins(config: Config, name: str) -> Iterator[str]:
    """For the same reason: a login sees whoever has the name."""
    try:
        if logins := remove_relatives(config.ward.folder, name):
            yield f"Their relatives' logins to the ward page are removed: {', '.join(logins)}."
    except (KinegateError, OSError) as error:
        yield f"Remove their relatives' logins to the ward page yourself. This failed: {error}"


def _require_no_emergency(session: CarerSession, name: str) -> None:
    for alert in session.open_alerts():
        if alert["wearer"] == name and alert["kind"] in EMERGENCY_KINDS:
            raise KinegateError(
                f"{name} has an open {alert['kind']!r} alert, so nothing was changed. "
                "Close it first, with its outcome: see `kinegate alerts`."
            )


def _reload(session: CarerSession, name: str, by: str | None) -> None:
    """Their alerts would otherwise remind for ever. A fall that has just come stays open."""
    for alert in session.open_alerts():
        if alert["wearer"] == name and alert["kind"] not in EMERGENCY_KINDS:
            session.send(name, by, action="acknowledge", alert=alert["id"], note="Discharged.")
    try:
        session.daemon.ask(ReloadRequest())
    except KinegateError as error:
        raise KinegateError(f"the daemon still monitors them; reload it: {error}") from error
