"""From a decision falling due to its event at a subscriber, through the fake BlueZ and Mosquitto.

Usage: python -m benchmarks.latency [WEARERS [SECONDS]]

A window falls due 0.25 s after its end, and again every 0.2 s while its samples are late. Ends lie
on whole fifths of a second of the monotonic clock, so an arrival's time tells how long it took.
A wait of over 0.2 s would be counted short, so the longest is printed too.
"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np

from benchmarks.daemon import PROGRAMS, WARM_UP_S, started


def main(count=16, seconds=300):
    with ExitStack() as stack:
        _, broker, _ = started(stack, PROGRAMS["daemon"], int(count))
        time.sleep(WARM_UP_S)
        command = f"mosquitto_sub -h 127.0.0.1 -p {broker.port} -t kinegate/+/+/event -W {seconds}"
        lines = subprocess.run([*command.split(), "-F", "%U %p"], capture_output=True).stdout
    offset, waits = time.time() - time.monotonic(), {"activity": [], "fall": []}
    for arrival, text in (line.split(maxsplit=1) for line in lines.splitlines()):
        waits.get(json.loads(text)["event_type"], []).append((float(arrival) - offset - 0.25) % 0.2)
    for kind, found in waits.items():
        p50, p99, most = 1e3 * np.percentile(found, (50, 99, 100))
        print(f"{len(found)} × {kind}: p50 {p50:.1f} ms, p99 {p99:.1f} ms, longest {most:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
