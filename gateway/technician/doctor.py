"""`kinegate doctor`."""

import os
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from typing import Any

from engines.errors import KinegateError
from gateway.config.schema import Config
from gateway.control.sensor_access import SensorAccess
from gateway.technician import check_gateway, check_sensors
from gateway.technician.check_bluez import check_bluez
from gateway.technician.check_notifications import check_notifications
from gateway.technician.context import CommandContext, config_in_use
from gateway.technician.findings import Finding, failure_from_error

_MARKS = {"ok": "ok", "warning": "WARNING", "failed": "FAILED"}
_WIDTH, _INDENT = 80, 21


@dataclass
class Diagnosis:
    config: Config | None = None
    findings: list[Finding] = field(default_factory=list)
    caveat: str | None = None

    @property
    def passed(self) -> bool:
        return all(finding.status != "failed" for finding in self.findings)

    def payload(self) -> dict[str, Any]:
        checks = [asdict(finding) for finding in self.findings]
        return {"passed": self.passed, "checks": checks, "caveat": self.caveat}

    def lines(self) -> list[str]:
        lines, wearer = [], None
        for finding in self.findings:
            if finding.wearer != wearer:
                lines += ["", f"{(wearer := finding.wearer)}"]
            subject, detail = finding.check, finding.detail
            if finding.position:
                detail = f"{finding.position}: {detail}"
            lines += _wrapped(f"{_MARKS[finding.status]:8}{subject:13}", detail)
            lines += _wrapped(" " * _INDENT, f"Fix: {finding.fix}") if finding.fix else []
        statuses = [finding.status for finding in self.findings]
        lines += [
            "",
            f"Failures: {statuses.count('failed')}. Warnings: {statuses.count('warning')}.",
        ]
        return lines + textwrap.wrap(self.caveat or "", _WIDTH)


def diagnose(context: CommandContext) -> Diagnosis:
    """Runs every check that it can, whatever fails, and changes nothing."""
    diagnosis = Diagnosis()
    findings = diagnosis.findings
    try:
        diagnosis.config = config = context.load()
    except KinegateError as error:
        findings.append(
            failure_from_error("config", "invalid", error, "Correct it, and run this again.")
        )
        with context.open_sensors(None) as access:
            findings += [check_sensors.check_adapter(access), check_gateway.check_clock()]
        return diagnosis
    findings.append(Finding("config", "ok", "ok", str(context.config_file)))
    account = check_gateway.service_account(context.config_file)
    findings += check_gateway.check_permissions(context.config_file, config, account)
    with ExitStack() as stack:
        try:
            access = stack.enter_context(context.open_sensors(config))
            overview = access.overview()
        except KinegateError as error:
            findings.append(failure_from_error("daemon", "unreachable", error, "Use sudo."))
            return diagnosis
        practice = Finding("daemon", "ok", "simulated", "simulated")
        findings.append(practice if context.simulated else check_gateway.check_daemon(overview))
        findings.append(adapter := check_sensors.check_adapter(access))
        findings += [] if context.simulated else check_bluez()
        findings += [
            check_gateway.check_engine(config, overview),
            check_gateway.check_broker(context, config, overview),
        ]
        findings += [] if context.simulated else check_notifications(config, overview)
        findings += [check_gateway.check_clock(), *check_gateway.check_time_zone(config)]
        findings.append(check_gateway.check_disk(config, overview))
        findings += _wearers(context, access, config, overview, has_radio=adapter.status == "ok")
    if not context.simulated and (os.geteuid() == 0 or account):
        me = "root" if os.geteuid() == 0 else "you"
        tried = "broker was" if overview else "adapter, sensors, GPU and broker were"
        advice = "" if overview else " Start the daemon and run this again, to see them as it does."
        diagnosis.caveat = f"The {tried} tried as {me}, which may not hold for the service.{advice}"
    return diagnosis


def _wearers(
    context: CommandContext,
    access: SensorAccess,
    config: Config,
    overview: check_gateway.Overview,
    *,
    has_radio: bool,
) -> Iterator[Finding]:
    yield from check_sensors.check_radios(access)
    if not config.wearers:
        fix = "Add one with `kinegate setup`."
        yield Finding("wearer", "failed", "none", "no wearer is configured", fix)
        return
    health, config = None, config_in_use(config, overview) if overview else config
    try:
        if overview or has_radio:
            health = check_sensors.sensors_health(access, context.screen, config, overview)
    except KinegateError as error:
        yield failure_from_error("sensor", "in_use", error, "Stop the other kinegate command.")
    for name, wearer in config.wearers.items():
        if overview:
            yield check_sensors.check_wearer(name, config.gateway, overview)
        elsewhere = check_sensors.is_monitored_elsewhere(name, config.gateway, overview)
        for position, own in wearer.devices_with_spares.items():
            if health and not elsewhere:
                heard = [health[device.address] for device in own]
                best = max(heard, key=lambda each: each.get("state") == "streaming")
                yield check_sensors.check_sensor(config, name, position, best)
        yield from check_sensors.check_calibrations(config, name)


def _wrapped(head: str, text: str) -> list[str]:
    """A path or a flag stays whole, so that it can be copied."""
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=head,
        subsequent_indent=" " * _INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
