"""The checks of the adapter, and of each wearer and sensor."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from engines.errors import KinegateError
from gateway.calibration.store import CalibrationStore, utc_now
from gateway.config.schema import Config, DeviceConfig
from gateway.control.sensor_access import SensorAccess
from gateway.recognition.sensor_faults import cannot_be_measured
from gateway.sensors.drivers import find_driver
from gateway.technician.check_gateway import Overview
from gateway.technician.findings import Finding, Status, failure_from_error
from gateway.technician.listener import Listener
from gateway.technician.screen import Prompt, Screen, bar

OLD_AFTER_DAYS = 180
WORRYING_LOSS, _HARMFUL_LOSS = 0.05, 0.25
WEAK_SIGNAL_DBM = -85
_SHORTEST_LISTEN_S, _LONGEST_LISTEN_S, _CONNECT_S = 2.0, 8.0, 2.0
_FIGURES = ("rate_hz", "loss", "malformed", "signal_dbm", "battery_percent", "clock_drift_ppm")
_NEARER = "Move the board nearer or into the open, or add an adapter on a USB lead."
_FIXES = {
    "not_worn": "Put the sensors back on.",
    "no_free_slot": "Every radio that hears them is full. Add a proxy there.",
    "calibrating": "Finish or stop `kinegate calibrate sensor`.",
    "flat_battery": "Charge or replace the batteries.",
}

# By address.
Health = dict[str, dict[str, Any]]


def check_adapter(access: SensorAccess) -> Finding:
    try:
        access.scan(0)
    except KinegateError as error:
        return failure_from_error("adapter", "unusable", error, "sudo systemctl restart bluetooth")
    return Finding("adapter", "ok", "ok", "Bluetooth is on")


def check_radios(access: SensorAccess) -> Iterator[Finding]:
    """Each of several. A room may depend on any one of them."""
    radios = access.radios()
    for radio in radios if len(radios) > 1 or any(r.slots or r.place for r in radios) else ():
        name = f"{radio.name} ({radio.place})" if radio.place else radio.name
        finding = partial(Finding, "radio", figures={"links": radio.links, "slots": radio.slots})
        if radio.trouble:
            cause, _, fix = radio.trouble.partition(". ")
            yield finding("failed", "down", f"{name}: {cause}", f"{fix or 'Restart it'}.")
        else:
            of = f" of {radio.slots}" if radio.slots else ""
            yield finding("ok", "ok", f"{name}: {radio.links}{of} links in use")


def sensors_health(
    access: SensorAccess, screen: Screen, config: Config, overview: Overview
) -> Health:
    """As the daemon has it, or else from connecting to them all for a moment."""
    if overview:
        shown = {name: wearer["sensors"] for name, wearer in overview["wearers"].items()}
        return {d.address: shown.get(d.wearer, {}).get(d.position, {}) for d in config.devices}
    devices = {d.address: DeviceConfig(driver=d.driver, address=d.address) for d in config.devices}
    listener, started = Listener(access), access.now()
    listener.listen(devices)
    longest_s = _LONGEST_LISTEN_S + _CONNECT_S * len(devices)
    with screen.panel("kinegate doctor"):
        while access.now() - started < longest_s:
            listener.tick()
            heard = [listener.last(name, _SHORTEST_LISTEN_S) is not None for name in devices]
            if all(heard):
                break
            screen.show(Prompt("Connecting to each sensor."), bar(sum(heard) / len(heard)))
    health = dict(listener.health)
    for address in devices:
        recent = listener.last(address, _SHORTEST_LISTEN_S)
        if recent is not None and cannot_be_measured(recent.astype(np.float32)):
            health[address] = health[address] | {"unusable": "faulty"}
    return health


def check_wearer(name: str, gateway: str, overview: dict[str, Any]) -> Finding:
    finding = partial(Finding, "wearer", wearer=name)
    if not (status := overview["wearers"].get(name, {}).get("status")):
        detail = "the daemon does not know them yet"
        return finding("failed", "unknown", detail, "sudo systemctl reload kinegate")
    if not status["monitored"]:
        cause = status["cause"]
        fix = _FIXES.get(cause, "See to their sensors, below.")
        return finding("failed", cause, f"not monitored: {cause.replace('_', ' ')}", fix)
    for word in ("muted", "away"):
        if until := status[f"{word}_until"]:
            return finding("warning", word, f"{word} until {until}", f"kinegate back {name}")
    by = "" if status["gateway"] == gateway else f" by the gateway {status['gateway']}"
    return finding("ok", "monitored", f"monitored{by}")


def is_monitored_elsewhere(name: str, gateway: str, overview: Overview) -> bool:
    status = overview["wearers"].get(name, {}).get("status") if overview else None
    return bool(status and status["monitored"] and status["gateway"] != gateway)


def check_sensor(config: Config, name: str, position: str, health: dict[str, Any]) -> Finding:
    figures = {key: health.get(key) for key in _FIGURES}
    finding = partial(Finding, "sensor", wearer=name, position=position, figures=figures)
    swap = f"To replace it: kinegate setup --wearer {name} --position {position}"
    if health.get("state") != "streaming" or not health["rate_hz"]:
        why = f" (last: {health['trouble']})" if health.get("trouble") else ""
        if health.get("state", "searching") == "searching":
            wake = find_driver(config.wearers[name].devices[position].driver).how_to_wake
            fix = f"{wake} Check its battery, bring it near and close any phone app. {swap}"
            return finding("failed", "not_found", f"not found{why}", fix)
        fix = (
            "An H10, Bangle.js or Puck.js can take 30 s to begin, so try again with the daemon "
            f"running. Otherwise switch it off and on, and check its configured driver. {swap}"
        )
        return finding("failed", "silent", f"found, but it sends nothing{why}", fix)
    if health.get("unusable") == "faulty":
        fix = f"Switch it off and on, or take its battery out and put it back. {swap}"
        return finding("failed", "faulty", "its readings are stuck or impossible", fix)
    if health.get("unusable") == "not_worn":
        return finding("warning", "not_worn", "streaming, but not worn", "Put it back on.")
    loss, signal, battery = health["loss"] or 0.0, health["signal_dbm"], health["battery_percent"]
    facts = [f"{health['rate_hz']:.0f} Hz", f"{loss:.0%} lost"]
    facts += [f"{signal} dBm"] * (signal is not None)
    detail = ", ".join(facts + [f"battery {battery}%"] * (battery is not None))
    if loss > WORRYING_LOSS:
        status: Status = "failed" if loss > _HARMFUL_LOSS else "warning"
        return finding(status, "lossy", detail, _NEARER)
    if battery is not None and battery <= config.care_for(name).battery_low_percent:
        return finding("warning", "battery_low", detail, "Charge or replace its battery.")
    if signal is not None and signal < WEAK_SIGNAL_DBM:
        return finding("warning", "weak_signal", detail, _NEARER)
    return finding("ok", "streaming", detail)


def check_calibrations(config: Config, name: str) -> Iterator[Finding]:
    store, never = CalibrationStore(config.storage.folder), []
    for position, device in config.wearers[name].devices.items():
        finding = partial(Finding, "calibration", wearer=name, position=position)
        try:
            errors = store.current(device.address).errors
        except KinegateError as error:
            broken = failure_from_error("calibration", "damaged", error, "Calibrate it again.")
            yield finding("failed", broken.code, broken.detail, broken.fix)
            continue
        if not errors:
            never.append(position)
            continue
        days = (utc_now() - errors.measured).days
        figures = {"age_days": days, **errors.model_dump(exclude={"measured"})}
        again = f"kinegate calibrate sensor --wearer {name} --position {position}"
        if days < 0:
            fix = f"Set the clock. If it is right: {again}"
            yield finding("warning", "future", "dated in the future", fix, figures=figures)
        elif days > OLD_AFTER_DAYS:
            yield finding("warning", "old", f"{days} days old", again, figures=figures)
        else:
            yield finding("ok", "fresh", f"{days} days old" if days > 1 else "new", figures=figures)
    if never:
        detail = f"none for the {', '.join(never)}; monitoring works without"
        fix = f"kinegate calibrate sensor --wearer {name}"
        yield Finding("calibration", "warning", "none", detail, fix, name)
