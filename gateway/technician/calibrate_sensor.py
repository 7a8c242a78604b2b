"""`kinegate calibrate sensor`, live and from a recording."""

from pathlib import Path
from typing import Any, NamedTuple

from engines.errors import KinegateError
from engines.layout import Sensor
from gateway.calibration.fit import Outcome, fit
from gateway.calibration.record import Calibration, Errors
from gateway.calibration.store import CalibrationStore, utc_now
from gateway.calibration.survey import survey
from gateway.config import DeviceConfig
from gateway.control.bench import Bench
from gateway.technician.listener import Listener, StuckError, listed
from gateway.technician.poses import PoseSession
from gateway.technician.screen import Prompt
from gateway.technician.site import Site, tell_daemon, worn_devices

_WRONG_SENSOR_HINT_S = 15.0


class SensorReport(NamedTuple):
    outcome: Outcome
    saved: Calibration | None = None

    @property
    def passed(self) -> bool:
        return self.outcome.passed

    def payload(self) -> dict[str, Any]:
        saved = self.saved and {"address": self.saved.address, "version": self.saved.version}
        return self.outcome.payload() | {"saved": saved}

    def lines(self) -> list[str]:
        outcome = self.outcome
        if not outcome.passed:
            return [f"FAILED. {outcome.reason}", "Nothing was saved."]
        lines = ["PASSED."]
        corrections = {"Accelerometer": (outcome.accelerometer, "m/s²")}
        if outcome.has_gyroscope:
            corrections["Gyroscope"] = outcome.gyroscope, "°/s"
        for name, (correction, unit) in corrections.items():
            bias = " ".join(f"{value:+6.2f}" for value in correction.bias)
            scale = " ".join(f"{row[n]:.3f}" for n, row in enumerate(correction.matrix))
            lines.append(f"{name:14} bias {bias} {unit:4}   scale {scale}")
        if outcome.cross_axis:
            (_, xy, xz), (_, _, yz), _ = outcome.accelerometer.matrix
            lines.append(f"Cross-axis     xy {xy:+.4f}  xz {xz:+.4f}  yz {yz:+.4f}")
        unturned = [name for axis, name in enumerate("xyz") if axis not in outcome.scaled_axes]
        if outcome.has_gyroscope and unturned:
            lines.append(f"No full turn about {listed(unturned)}: the scale there is left at 1.")
        if self.saved:
            return [*lines, f"Saved as version {self.saved.version} of {self.saved.address}."]
        return [*lines, "Not saved. Name the sensor with --wearer to apply this."]


def from_recording(
    site: Site, path: Path, wearer: str | None, position: str | None
) -> SensorReport:
    """Saved only if a wearer is named, and otherwise needs no configuration."""
    from gateway.motion.recording import read_recording

    recording = read_recording(path).recording
    recorded = [sensor.position for sensor in recording if sensor.kind == "accelerometer"]
    if not recorded:
        raise KinegateError(f"{path}: it holds no acceleration.")
    if position is None and len(recorded) == 1:
        (position,) = recorded
    if position not in recorded:
        raise KinegateError(f"{path}: it holds the {listed(recorded)}. Choose with --position.")
    assert position
    rate = recording.get(Sensor(position, "gyroscope"))
    outcome = fit(survey(recording[Sensor(position, "accelerometer")], rate))
    if wearer is None:
        return SensorReport(outcome)
    config = site.load()
    device = worn_devices(config, site.choose_wearer(config, wearer), position)[position]
    if not outcome.passed:
        return SensorReport(outcome)
    store = CalibrationStore(config.storage.folder)
    store.require_writable()
    with site.open_bench(config) as bench:
        return _save(site, bench, store, device, outcome)


def guided(
    site: Site, wearer: str | None, position: str | None, *, turns: bool, oblique: bool
) -> SensorReport:
    config, screen = site.load(), site.screen
    wearer = site.choose_wearer(config, wearer)
    devices, store = worn_devices(config, wearer, position), CalibrationStore(config.storage.folder)
    store.require_writable()
    with site.open_bench(config) as bench:
        listener = Listener(bench)
        listener.listen(devices)
        try:
            with screen.panel(f"Calibrate a sensor of {wearer}"):
                position = _identify(site, listener, list(devices), position)
        except StuckError as stuck:
            return SensorReport(Outcome(str(stuck)))
        store.current(devices[position].address)  # A damaged file is told of before the work.
        others = [p for p in devices if p != position and listener.is_linked(p)]
        listener.listen({position: devices[position]}, out_of_service=True)
        if bench.overview() is not None:
            meanwhile = f"monitored by the {listed(others)} alone" if others else "NOT MONITORED"
            screen.say(f"Until this ends, {wearer} is {meanwhile}.", "bold yellow")
        with screen.panel(f"Calibrate the {position} sensor of {wearer}"):
            outcome = PoseSession(listener, screen, position, turns=turns, oblique=oblique).run()
        screen.say(f"Put the {position} sensor back on {wearer}.", "bold")
        if not outcome.passed:
            return SensorReport(outcome)
        return _save(site, bench, store, devices[position], outcome)


def _identify(site: Site, listener: Listener, worn: list[str], wanted: str | None) -> str:
    """So that a sensor which is still being worn is not taken out of service by mistake."""
    listener.tick()
    linked = [position for position in worn if listener.is_linked(position)]
    # With no other sensor to gainsay it, the daemon can take a shake for a fall.
    if len(worn) == 1 or linked == [wanted]:
        return wanted or worn[0]
    which = f"the {wanted} sensor" if wanted else "the sensor to calibrate"
    prompt = Prompt(f"Take {which} off, and shake it.", "shake", wanted or "")
    started, wrong = listener.bench.now(), None
    ticks = listener.ticks(f"{which} to be shaken")
    while True:
        waited_s, shaken = next(ticks), listener.shaken(started)
        if len(shaken) == 1 and wanted in (None, shaken[0]):
            return shaken[0]
        if len(shaken) > 1:
            wrong = "More than one sensor is being shaken. Shake only one."
        elif shaken:
            wrong = f"That is the {shaken[0]} sensor, not the {wanted} one. Put it back."
        elif waited_s > _WRONG_SENSOR_HINT_S:
            wrong = wrong or "No shaking is felt. Shake harder; or the sensor is another wearer's."
        site.screen.show(prompt, notice="\n".join(filter(None, (wrong, listener.trouble()))))


def _save(
    site: Site, bench: Bench, store: CalibrationStore, device: DeviceConfig, outcome: Outcome
) -> SensorReport:
    errors = Errors(
        measured=utc_now(), accelerometer=outcome.accelerometer, gyroscope=outcome.gyroscope
    )
    with site.saving():
        saved = store.add(device.address, made_by="sensor", errors=errors)
        tell_daemon(bench, site.screen)
    return SensorReport(outcome, saved)
