"""The `kinegate` command."""

import gc
import os
from typing import Annotated

from typer import Exit, Option

from gateway.cli import alerts, backup, calibrate, engine, history, ward, wearers
from gateway.cli.convert import convert
from gateway.cli.demo import demo
from gateway.cli.diagnostics import doctor, monitor
from gateway.cli.entry import command_group, run_command
from gateway.cli.replay import replay
from gateway.cli.run import run
from gateway.cli.sensors import decode, record
from gateway.cli.setup import setup

app = command_group("Activities and falls from body-worn BLE motion sensors, published over MQTT.")
for command in (
    *(demo, run, setup, doctor, monitor),
    *(*wearers.COMMANDS, *alerts.COMMANDS),
    *(history.report, history.erase, backup.backup, backup.restore),
    *(replay, convert, record, decode),
):
    app.command()(command)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(engine.app, name="engine")
app.add_typer(ward.app, name="ward")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("kinegate", version("kinegate"))
        raise Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # The matrices are small, and idle BLAS threads spin. Read once, when NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage.
    gc.set_threshold(20_000)
    run_command(app, "kinegate")
