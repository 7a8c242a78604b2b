"""From a decision falling due to its event at a subscriber of Mosquitto.

Usage: python -m benchmarks.latency [WEARERS [SECONDS [PROGRAM]]]

A window falls due 0.25 s after its end, and again at each turn of the pipeline while its samples
are late. So the daemon is run with a note of when each event's turn should have begun.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import numpy as np

from benchmarks.daemon import PROGRAMS, WARM_UP_S, started
from gateway.core.events import unix_time

NOTING_TURNS = """
import time
from gateway.pipeline.worker import PipelineWorker
notes, start = open({notes!r}, "w", buffering=1 << 24), PipelineWorker.__init__
def start_noting(worker, clock, report, now):
    def noted(update):
        due = min(worker.next_turn_at, now()) - now() + time.time()
        report(update)
        notes.writelines(f"{{event.id}} {{due}}\\n" for event in update.events)
    start(worker, clock, noted, now)
PipelineWorker.__init__ = start_noting
import atexit
atexit.register(notes.close)
{program}
"""
DAEMON = "import gateway.cli.app; gateway.cli.app.main()"


def main(count=16, seconds=300, program="daemon"):
    with ExitStack() as stack:
        notes = stack.enter_context(tempfile.NamedTemporaryFile("r"))
        own = PROGRAMS[program][2] if PROGRAMS[program][1] == "-c" else DAEMON
        source = NOTING_TURNS.format(notes=notes.name, program=own)
        PROGRAMS[program] = [sys.executable, "-c", source, "run", "--config"]
        process, broker, *_ = started(stack, program, int(count))
        time.sleep(WARM_UP_S)
        command = f"mosquitto_sub -h 127.0.0.1 -p {broker.port} -t kinegate/+/+/event -W {seconds}"
        lines = subprocess.run([*command.split(), "-F", "%U %p"], capture_output=True).stdout
        process.terminate()
        process.wait()
        due = dict(map(str.split, notes))
    heard = [(float(at), json.loads(x)) for at, x in (n.split(None, 1) for n in lines.splitlines())]
    for kind in ("activity", "fall"):
        waits = [at - float(due[e["id"]]) for at, e in heard if e["event_type"] == kind]
        print(f"{len(waits)} × {kind}: {summary(waits)}")
    ends = [(e["id"], unix_time(e["time"])) for _, e in heard if e["event_type"] == "activity"]
    late = np.mean([float(due[key]) - end > 0.26 for key, end in ends])
    print(f"{late:.1%} of the activities had waited for late samples")


def summary(waits):
    p50, p90, p99, most = 1e3 * np.percentile(waits, (50, 90, 99, 100))
    return f"p50 {p50:.1f} ms, p90 {p90:.1f} ms, p99 {p99:.1f} ms, longest {most:.1f} ms"


if __name__ == "__main__":
    main(*sys.argv[1:])
