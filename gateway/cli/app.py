"""The `kinegate` command."""

import os

from gateway.cli import alerts, calibrate, engine, history
from gateway.cli.checkup import doctor, monitor
from gateway.cli.demo import demo
from gateway.cli.entry import command_group, run_command
from gateway.cli.replay import replay
from gateway.cli.run import run
from gateway.cli.sensors import decode, record
from gateway.cli.setup import setup

app = command_group("Activities and falls from body-worn BLE motion sensors, published over MQTT.")
for command in (
    *(demo, run, setup, doctor, monitor),
    *(*alerts.COMMANDS, history.report, history.erase),
    *(replay, record, decode),
):
    app.command()(command)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(engine.app, name="engine")


def main() -> None:
    # The matrices are small, and idle BLAS threads spin. Read once, when NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run_command(app, "kinegate")
