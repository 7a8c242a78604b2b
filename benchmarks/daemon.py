"""The daemon beside the floor and the plain pipeline, through the fake BlueZ and Mosquitto.

Usage: python -m benchmarks.daemon [WEARERS [SECONDS [PROGRAM ...]]]

Every wearer walks, sits, falls and lies once a minute, each at another moment. The programs run
at the same time, each with sensors of its own, because a shared machine changes its speed.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gateway.motion.samples import Samples
from gateway.simulation.body import DAY_S, simulated_day
from tests.support.commands import BIN, config_text
from tests.support.fake_bluez import FakeBluez
from tests.support.motion import worn
from tests.support.servers import Mosquitto, PrivateBus, wait_until

PROGRAMS = {
    "floor": [sys.executable, "-m", "benchmarks.references", "floor"],
    "plain": [sys.executable, "-m", "benchmarks.references", "plain"],
    "daemon": [BIN / "kinegate", "run", "--config"],
}
WARM_UP_S = 15


def crowd(count):
    wearers = {}
    for n in range(count):
        shift = round(200 * DAY_S * n / count)
        day = {s: Samples(t, np.roll(v, shift, axis=0)) for s, (t, v) in simulated_day(n).items()}
        wearers[f"w{n}"] = worn(day, wearer=n, repeat=True)
        for m, peripheral in enumerate(wearers[f"w{n}"]):
            peripheral.link = replace(peripheral.link, seed=3 * n + m)
    return wearers


def cpu_seconds(pid):
    stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in stats) / 1e9


def peak_megabytes(pid):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


def started(stack, command, count):
    """The program with its own bus, sensors and broker. Gives it, the broker and its ready time."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    bus, broker, wearers = PrivateBus(folder), Mosquitto(folder).start(), crowd(count)
    peripherals = [peripheral for own in wearers.values() for peripheral in own]
    for server in (bus, broker, FakeBluez(bus.address, peripherals)):
        stack.callback(server.stop)
    (config := folder / "kinegate.toml").write_text(config_text(broker.port, wearers))
    systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(folder / "notify"))
    places = {"DBUS_SYSTEM_BUS_ADDRESS": bus.address, "NOTIFY_SOCKET": str(folder / "notify")}
    begun = time.monotonic()
    process = subprocess.Popen(
        [*command, config], env=os.environ | places, stderr=subprocess.DEVNULL
    )
    stack.callback(process.wait)
    stack.callback(process.kill)
    ready_s = None
    if command[-1] == "--config":
        systemd.recv(999)
        ready_s = round(time.monotonic() - begun, 2)
        threading.Thread(
            target=lambda: all(iter(partial(systemd.recv, 999), b"")), daemon=True
        ).start()
    wait_until(lambda: all(p.streaming for p in peripherals), 120)
    return process, broker, ready_s


def main(count=16, seconds=60, *names):
    with ExitStack() as stack:
        running = {name: started(stack, PROGRAMS[name], int(count)) for name in names or PROGRAMS}
        time.sleep(WARM_UP_S)
        before = {name: cpu_seconds(process.pid) for name, (process, *_) in running.items()}
        time.sleep(float(seconds))
        results = {}
        for name, (process, _, ready_s) in running.items():
            results[name] = cpu = (cpu_seconds(process.pid) - before[name]) / float(seconds)
            memory = round(peak_megabytes(process.pid))
            print(
                name, json.dumps({"cpu_%": round(100 * cpu, 2), "MB": memory, "ready_s": ready_s})
            )
    if len(results) == len(PROGRAMS):
        floor, plain, daemon = (results[name] for name in PROGRAMS)
        print(f"{daemon / floor:.2f} × the floor;", end=" ")
        print(f"above it, {(daemon - floor) / (plain - floor):.2f} of the plain pipeline")


if __name__ == "__main__":
    main(*sys.argv[1:])
