"""`kinegate run`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gateway.places import SYSTEM_CONFIG


def run(
    config: Annotated[Path, Option(metavar="FILE", help="The configuration.")] = SYSTEM_CONFIG,
) -> None:
    """Monitor the configured wearers until stopped. SIGHUP reloads."""
    import uvloop

    from gateway.daemon import run_daemon
    from gateway.service import log_to_journal

    log_to_journal()
    uvloop.run(run_daemon(config))
