"""Checks of the board. A running daemon's own report is preferred to a test as another user."""

import os
import pwd
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from engines.errors import EngineError, KinegateError
from gateway.calibration.store import nearest_existing
from gateway.config.calendar import lacks_time_zone
from gateway.config.paths import SYSTEM_CONFIG
from gateway.config.schema import Config
from gateway.core.wall_clock import system_clock_is_synced
from gateway.technician.context import CommandContext
from gateway.technician.findings import Finding, Status, failure_from_error

SERVICE_USER = "kinegate"
_LOG = "See why: journalctl -u kinegate -n 50"
_GPU_CHECK = "sudo kinegate-as-service engine check"
_JETSON = Path("/etc/nv_tegra_release")
_FULL_MEGABYTES, _LOW_MEGABYTES = 50, 500

Overview = dict[str, Any] | None


def check_daemon(overview: Overview) -> Finding:
    if overview is None:
        fix = "sudo systemctl start kinegate. If it stops again: journalctl -u kinegate -n 50"
        return Finding("daemon", "failed", "stopped", "not running, so nobody is monitored", fix)
    if overview["health"].get("stalled"):
        fix = f"sudo systemctl restart kinegate. {_LOG}"
        return Finding("daemon", "failed", "stalled", "its pipeline has stalled", fix)
    return Finding("daemon", "ok", "running", "running")


def service_account(config_file: Path) -> pwd.struct_passwd | None:
    """The service's user, or None if this is not the service's configuration."""
    with suppress(KeyError):
        if config_file.resolve() == SYSTEM_CONFIG.resolve():
            return pwd.getpwnam(SERVICE_USER)
    return None


def check_permissions(
    config_file: Path, config: Config, account: pwd.struct_passwd | None
) -> Iterator[Finding]:
    broker, state, who = config.broker, config.storage.folder, account.pw_name if account else "you"
    secrets = config.secret_files
    others = [path for path in (broker.ca_file, broker.cert_file) if path]
    group = account.pw_name if account else "$(id -gn)"
    problems = []
    for path in (config_file, *secrets, *others, config.model.path, config.model.falls):
        if not os.access(path, os.F_OK) and os.access(path.parent, os.X_OK):
            fix = "Put it there, or correct the configuration."
            problems.append(Finding("permissions", "failed", "missing", f"{path} is missing", fix))
        elif denied := _first_denied_path(path, os.R_OK, account):
            fix = f"sudo chgrp {group} {denied}; sudo chmod g+rX {denied}"
            detail = f"{who} cannot read {path}"
            problems.append(Finding("permissions", "failed", "unreadable", detail, fix))
        elif path in secrets and path.stat().st_mode & os.R_OK:
            detail, fix = f"every user can read {path}", f"sudo chmod o= {path}"
            problems.append(Finding("permissions", "warning", "exposed", detail, fix))
    if _first_denied_path(nearest_existing(state), os.W_OK, account):
        owner = f"-o {account.pw_name if account else '$(id -un)'} -g {group}"
        detail, fix = f"{who} cannot write in {state}", f"sudo install -d -m 2770 {owner} {state}"
        problems.append(Finding("permissions", "failed", "unwritable", detail, fix))
    yield from problems or [Finding("permissions", "ok", "ok", f"{who} can use every file needed")]


def _first_denied_path(path: Path, need: int, account: pwd.struct_passwd | None) -> Path | None:
    """The first folder or file on the way that stops the account. ACLs are not read."""
    path = path.resolve()
    groups = os.getgrouplist(account.pw_name, account.pw_gid) if account else []
    for part, needed in (*((folder, os.X_OK) for folder in reversed(path.parents)), (path, need)):
        allowed = os.access(part, needed)
        if account and os.access(part, os.F_OK):
            stat = part.stat()
            shift = 6 if stat.st_uid == account.pw_uid else 3 if stat.st_gid in groups else 0
            allowed = bool(stat.st_mode >> shift & needed)
        if not allowed:
            return part
    return None


def check_engine(config: Config, overview: Overview) -> Finding:
    wanted = config.model.backend
    if overview and (engine := overview["engine"]):
        on_cpu = [e["reason"] for e in (engine, engine["falls"]) if e["engine"] != "tensorrt"]
        if not on_cpu:
            return Finding("engine", "ok", "tensorrt", engine["reason"])
        reason = on_cpu[0]
    else:
        try:
            reason = _try_engines(config)
        except KinegateError as error:
            return failure_from_error("engine", "bad_model", error, "Install kinegate again.")
        if not reason:
            detail = f"the models work, and CUDA starts; `{_GPU_CHECK}` proves the GPU"
            return Finding("engine", "ok", "gpu_ready", detail)
    if wanted == "cpu" or (wanted == "auto" and "not installed" in reason and not _JETSON.exists()):
        why = "as configured" if wanted == "cpu" else "as there is no TensorRT here"
        return Finding("engine", "ok", "cpu", f"the models run on the CPU, {why}")
    cause, _, fix = reason.partition(". ")
    fix = fix or f"Monitoring goes on. If this lasts, run `{_GPU_CHECK}`."
    return Finding("engine", "warning", "cpu_fallback", f"the CPU stands in: {cause}", fix)


def _try_engines(config: Config) -> str:
    """Why the GPU cannot be used, or an empty string. No plan is built: that takes minutes."""
    from engines.cpu import CpuEngine
    from engines.gpu.cuda import Cuda
    from engines.gpu.libraries import tensorrt
    from gateway.recognition.models import Bundles

    with Bundles.load(config.model.path, config.model.falls).engines(CpuEngine):
        if config.model.backend == "cpu":
            return "as configured"
    try:
        tensorrt()
        with closing(Cuda()):
            return ""
    except EngineError as error:
        return str(error)


def check_broker(context: CommandContext, config: Config, overview: Overview) -> Finding:
    name = "{}:{}".format(*config.broker.endpoint)
    connected = overview["health"].get("broker") if overview else None
    if overview and (refused := overview["health"].get("refused")):
        detail = f"{name} refuses what the daemon publishes to {', '.join(refused[:3])}"
        fix = "Allow it in the broker's ACL, as systemd/mosquitto.acl does. Events wait until then."
        return Finding("broker", "failed", "refused", detail, fix)
    if overview and (conflicts := overview["health"].get("conflicts")):
        detail = f"{', '.join(conflicts)} and this gateway both speak for the same wearer"
        fix = "Let every gateway read kinegate/gateway/#, and upgrade them all to one version."
        return Finding("broker", "failed", "conflict", detail, fix)
    if overview and overview["health"].get("protocol") == "3.1.1":
        detail = f"{name} speaks only MQTT 3.1.1, so it would drop a refused alert without a word"
        fix = "Use a broker with MQTT 5, or prove the way to the carers with `kinegate test`."
        return Finding("broker", "warning", "old_protocol", detail, fix)
    if config.broker.password_credential:
        if connected:
            return Finding("broker", "ok", "connected", f"the daemon is connected to {name}")
        detail = f"the daemon is not connected to {name}, and only it has the password"
        return Finding("broker", "failed", "disconnected", detail, _LOG)
    try:
        # Also when the daemon is connected: an ACL drops messages without a word.
        context.probe_broker(config.broker)
    except KinegateError as error:
        fix = "Check that it runs, and the [broker] table of the configuration."
        return failure_from_error("broker", "unreachable", error, fix)
    if connected is False:
        detail = f"{name} works from here, but the daemon is not connected"
        fix = f"sudo systemctl reload kinegate. {_LOG}"
        return Finding("broker", "failed", "disconnected", detail, fix)
    detail = "simulated" if context.simulated else f"a message went to {name} and came back"
    return Finding("broker", "ok", "connected", detail)


def check_clock() -> Finding:
    if system_clock_is_synced():
        return Finding("clock", "ok", "synced", "synchronised")
    detail = "not synchronised, so events may carry a wrong time"
    fix = "sudo timedatectl set-ntp true, and let the board reach a time server."
    return Finding("clock", "warning", "unsynced", detail, fix)


def check_time_zone(config: Config) -> Iterator[Finding]:
    if any(lacks_time_zone(config.care_for(wearer)) for wearer in config.wearers):
        detail = "no time zone is set, so the night's hours are taken to be in UTC"
        fix = 'Name the zone in the configuration, as in care.timezone = "Europe/Berlin" or "UTC".'
        yield Finding("clock", "warning", "no_time_zone", detail, fix)


def check_disk(config: Config, overview: Overview) -> Finding:
    folder = config.storage.folder
    free = shutil.disk_usage(nearest_existing(folder)).free // 1_000_000
    figures, detail = {"free_megabytes": free}, f"{free:,} MB free"
    if free < _LOW_MEGABYTES:
        fix = f"Free some space on the disk of {folder}, or lower storage.keep_days."
        status: Status = "failed" if free < _FULL_MEGABYTES else "warning"
        return Finding("disk", status, "full", f"only {detail}", fix, figures=figures)
    if overview and (storage := overview["health"].get("storage", "ok")) != "ok":
        detail = f"the daemon cannot store alerts: {storage}"
        return Finding("disk", "failed", "not_storing", detail, _LOG, figures=figures)
    return Finding("disk", "ok", "ok", detail, figures=figures)
