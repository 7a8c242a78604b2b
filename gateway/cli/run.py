"""`kinegate run`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gateway.places import SYSTEM_CONFIG


def run(
    config: Annotated[Path, Option(metavar="FILE", help="The configuration.")] = SYSTEM_CONFIG,
) -> None:
    """Monitor the configured wearers until stopped."""
    import asyncio

    from gateway.config import load_config
    from gateway.daemon import run_daemon

    asyncio.run(run_daemon(load_config(config)))
