"""Whether a fall would reach anybody, as far as that shows without sending anything."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial

from engines.errors import KinegateError
from gateway.config.notifications import ALARM, SecretUrl
from gateway.config.schema import Config
from gateway.core.suggest import suggestion
from gateway.notify.heartbeat import load_heartbeat
from gateway.notify.steps import load_step
from gateway.technician.check_gateway import Overview
from gateway.technician.findings import Finding, failure_from_error

_ADD_STEP = "Add a [notify.NAME] step, as in docs/notifications.md"


def check_notifications(config: Config, overview: Overview) -> Iterator[Finding]:
    failures = dict(_failures(config, overview))
    yield from failures.values()
    for name, step in config.notify.items():
        for wearer in sorted({*(step.wearers or ())} - config.wearers.keys()):
            detail = f"notify.{name} names {wearer!r}, who is no wearer"
            fix = f"Correct it, or take it out. {suggestion(wearer, config.wearers)}"
            yield Finding("notify", "warning", "unknown_wearer", detail, fix)
    if reason := overview and overview.get("heartbeat_withheld"):
        fix = "Mend the other findings. It goes on by itself."
        yield Finding("notify", "warning", "no_heartbeat", f"no heartbeat is sent: {reason}", fix)
    # One line for all the wearers of whom the same holds.
    wearers: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for wearer in config.wearers:
        steps = tuple(
            f"{key} after {minutes:g} min" if minutes else key
            for key, minutes in config.fall_steps(wearer).items()
            if key not in failures
        )
        wearers.setdefault((_reach(config, wearer, steps, overview), steps), []).append(wearer)
    for (code, steps), names in wearers.items():
        yield _verdict(code, steps, "" if len(wearers) == 1 else f" of {', '.join(names)}")


def _failures(config: Config, overview: Overview) -> Iterator[tuple[str, Finding]]:
    """By the key in the configuration."""
    for key, reason in (overview["health"].get("failing", {}) if overview else {}).items():
        fix = "Check its URL or command, and the network. Then reload, and run `kinegate test`."
        yield key, Finding("notify", "failed", "failing", f"{key} fails: {reason}", fix)
    loaders: dict[str, tuple[SecretUrl | None, Callable[[], object]]] = {
        f"notify.{name}": (step, partial(load_step, config, name))
        for name, step in config.notify.items()
    }
    loaders["heartbeat"] = config.heartbeat, partial(load_heartbeat, config)
    for key, (table, load) in loaders.items():
        # Only the daemon has a credential, and a missing file is a finding of the permissions.
        if table and table.url_file and os.access(table.url_file, os.R_OK):
            try:
                load()
            except KinegateError as error:
                yield key, failure_from_error("notify", "bad_url", error, "Correct it.")
    if (command := config.alarm.command) and not shutil.which(command[0]):
        detail, fix = f"{ALARM}: {command[0]} cannot be run", "Install it, and make it executable."
        yield ALARM, Finding("notify", "failed", "no_command", detail, fix)


def _reach(config: Config, wearer: str, steps: tuple[str, ...], overview: Overview) -> str:
    if steps:
        return "reached"
    if config.fall_steps(wearer):
        return "steps_fail"
    if overview and not overview["health"]["broker"]:
        return "broker_only" if config.alarm.command else "no_broker"
    is_unheard = overview and overview["wearers"].get(wearer, {}).get("unheard")
    return "no_subscriber" if is_unheard else "broker_only"


def _verdict(code: str, steps: tuple[str, ...], whose: str) -> Finding:
    fall = f"a fall{whose}"
    if code == "reached":
        return Finding("notify", "ok", code, f"{fall} goes to {', then '.join(steps)}")
    if code == "broker_only":
        detail = f"{fall} goes only to the broker. If what listens there is down, nobody is told"
        return Finding("notify", "warning", code, detail, f"{_ADD_STEP}.")
    detail, fix = {
        "steps_fail": ("may reach nobody: every step for it fails", "Mend them."),
        "no_broker": (
            "would reach nobody: there is no step for it, and no broker",
            f"{_ADD_STEP}, or mend the broker.",
        ),
        "no_subscriber": (
            "would reach nobody: there is no step for it, and nothing had subscribed to the "
            "broker at the latest event",
            f"{_ADD_STEP}. Or start Home Assistant or the ward page, and run `kinegate test`.",
        ),
    }[code]
    return Finding("notify", "failed", code, f"{fall} {detail}", fix)
