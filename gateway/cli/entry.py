"""How both commands start, log and report errors."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import KinegateError

BAD_INPUT = 2

ModelFolders = Annotated[
    list[Path] | None,
    typer.Option(
        "--model", metavar="DIR", help="A bundle, in place of the shipped one of its kind."
    ),
]


def command_group(purpose: str) -> typer.Typer:
    # Plain help comes in half the time that rich takes to load.
    return typer.Typer(
        help=purpose, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def run_command(app: typer.Typer, name: str) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    for package in ("engines", "gateway", "training"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app(prog_name=name)
    except (KinegateError, OSError) as error:
        named = (
            isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        )
        print(f"{name}: {named or error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
