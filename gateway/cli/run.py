"""`kinegate run`."""

from gateway.cli.options import ConfigFile
from gateway.config.paths import SYSTEM_CONFIG

_M_ARENA_MAX = -8


def run(
    config: ConfigFile = SYSTEM_CONFIG,
) -> None:
    """Monitor the configured wearers until stopped. SIGHUP reloads."""
    import ctypes

    # glibc would give each thread a heap of its own, and they take turns anyway.
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    import uvloop

    from gateway.daemon.daemon import run_daemon
    from gateway.daemon.systemd import log_to_journal

    log_to_journal()
    uvloop.run(run_daemon(config))
