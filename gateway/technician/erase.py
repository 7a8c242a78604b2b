"""Removes one wearer from the daemon, the database, the calibrations and the broker."""

from collections.abc import Iterator

from engines.errors import KinegateError
from gateway.calibration.store import CalibrationStore
from gateway.config.schema import Config, is_name
from gateway.control.client import connect_to_daemon
from gateway.control.requests import EraseRequest
from gateway.mqtt.payloads import read_status_gateway
from gateway.mqtt.probe import open_probe
from gateway.mqtt.topics import candidacy_topic, retained_topics, wearer_topic
from gateway.storage import history
from gateway.storage.damage import erasing_advice
from gateway.storage.ward.upkeep import erase_resident


def erase_wearer(config: Config, name: str) -> Iterator[str]:
    """Says what it has done as it goes. It can be run again after a failure."""
    if not is_name(name):
        raise KinegateError(f"{name!r} cannot be a wearer's name.")
    folder = config.storage.folder
    with connect_to_daemon(folder) as daemon:
        if daemon:
            daemon.ask(EraseRequest(wearer=name))
    stored = history.erase(folder, name)
    yield f"Erased {stored} stored rows of {name}."
    yield from erase_resident(config.ward.folder, name)
    if count := CalibrationStore(folder).erase_wearer(name):
        yield f"Took them out of {count} calibrations."
    yield from erasing_advice(folder)
    if (copy := folder / "before-upgrade").exists():
        yield f"{copy} is left from a cut-off upgrade, and may hold more. Delete it yourself."
    try:
        yield _clear_topics(config, name)
    except KinegateError as error:
        raise KinegateError(f"the retained topics remain; erase again later: {error}") from error


def _clear_topics(config: Config, name: str) -> str:
    status_topic, command_topic = wearer_topic(name, "status"), wearer_topic(name, "command")
    own_candidacy = candidacy_topic(config.gateway, name)
    with open_probe(config.broker) as probe:
        found = probe.retained([status_topic, command_topic, own_candidacy])
        owner = read_status_gateway(found.get(status_topic, b"")) or config.gateway
        topics = [own_candidacy]
        if owner == config.gateway:
            # A gateway never retains a command, but a carer's program may have.
            topics += found.keys() & {command_topic}
            topics += retained_topics(name, config.home_assistant)
        for topic in topics:
            probe.client.publish(topic, "", qos=1, retain=True)
        probe.round_trip()
        if left := probe.retained(topics):
            raise KinegateError(f"the broker keeps {', '.join(left)}. Let its ACL write there.")
        others = [topic.split("/")[2] for topic in probe.retained([candidacy_topic("+", name)])]
    if owner != config.gateway:
        return f"The retained topics stay: they are the gateway {owner}'s."
    also = f" Erase them on {', '.join(sorted(others))} too." if others else ""
    return f"Cleared the retained topics.{also}"
