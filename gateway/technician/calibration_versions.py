"""`kinegate calibrate list` and `kinegate calibrate rollback`."""

from typing import Any, NamedTuple

from engines.errors import KinegateError
from gateway.calibration.record import Calibration
from gateway.calibration.store import CalibrationStore
from gateway.technician.context import (
    CommandContext,
    reload_daemon,
    wearer_and_position_by_address,
    worn_devices,
)


class VersionList(NamedTuple):
    sensors: list[dict[str, Any]]
    text: list[str]
    passed: bool = True

    def payload(self) -> list[dict[str, Any]]:
        return self.sensors

    def lines(self) -> list[str]:
        return self.text


class RollbackReport(NamedTuple):
    restored: int
    saved: Calibration
    passed: bool = True

    def payload(self) -> dict[str, Any]:
        return {"restored": self.restored, "calibration": self.saved.model_dump(mode="json")}

    def lines(self) -> list[str]:
        restored = f"version {self.restored}" if self.restored else "no calibration"
        return [
            f"{self.saved.address} is back to {restored}, saved as version {self.saved.version}.",
            f"In force: {_contents(self.saved)}.",
        ]


def list_versions(context: CommandContext, wearer: str | None) -> VersionList:
    config = context.load()
    store, places = CalibrationStore(config.storage.folder), wearer_and_position_by_address(config)
    if wearer is None:
        addresses = list(dict.fromkeys([*places, *store.addresses()]))
    else:
        wearer = context.choose_wearer(config, wearer)
        addresses = [device.address for device in config.devices if device.wearer == wearer]
    listing = VersionList([], [])
    for address in addresses:
        name, position = places.get(address, (None, None))
        listing.text.append(f"{name} {position}, {address}" if name else f"not in use, {address}")
        numbers, versions = store.versions(address), []
        for number in numbers:
            mark = "*" if number == numbers[-1] else " "
            try:
                stored = store.read(address, number)
            except KinegateError as error:
                versions.append({"version": number, "error": str(error)})
                listing.text.append(f" {mark}{number:3}  {error}")
                continue
            versions.append(stored.model_dump(mode="json"))
            date = f"{stored.saved.astimezone():%Y-%m-%d %H:%M}" if stored.saved else ""
            listing.text.append(
                f" {mark}{number:3}  {date}  {stored.made_by or '':8}  {_contents(stored)}"
            )
        listing.text.extend([] if numbers else ["      not calibrated"])
        sensor = {"address": address, "wearer": name, "position": position}
        listing.sensors.append(sensor | {"in_force": max(numbers, default=0), "versions": versions})
    listing.text.append("* is in force. `kinegate calibrate rollback` goes back.")
    return listing


def roll_back(
    context: CommandContext,
    wearer: str | None,
    position: str | None,
    address: str | None,
    to: int | None,
) -> RollbackReport:
    config = context.load_in_use()
    store = CalibrationStore(config.storage.folder)
    if address is None:
        wearer = context.choose_wearer(config, wearer)
        worn = list(config.wearers[wearer].devices)
        only = worn[0] if len(worn) == 1 else None
        position = (
            position or only or context.screen.ask(f"Which ({', '.join(worn)})", "--position")
        )
        address = worn_devices(config, wearer, position)[position].address
    elif wearer or position:
        raise KinegateError("give --address, or --wearer and --position, but not both.")
    elif (address := address.strip().upper().replace("-", ":")) not in store.addresses():
        raise KinegateError(f"{address!r} has no calibrations. See `kinegate calibrate list`.")
    store.require_writable()
    with context.open_sensors(config) as access, context.saving():
        rollback = RollbackReport(*store.roll_back(address, to))
        reload_daemon(access, context.screen)
    return rollback


def _contents(stored: Calibration) -> str:
    parts = [
        stored.errors and "bias and scale",
        stored.placement and f"{stored.placement.position} vertical",
        stored.delay_s is not None and f"delay {1000 * stored.delay_s:.0f} ms",
    ]
    return ", ".join(part for part in parts if part) or "nothing"
