"""Follows a test alert to each step."""

import time
from pathlib import Path

from typer import Exit

from engines.errors import KinegateError

# Longer than a send may hang, on a gateway that first leaves it to the wearer's owner.
_LONGEST_WAIT_S = 55.0


def report_steps(config: Path, wearer: str) -> None:
    """Prints how the wearer's open test went at each step. Exits with 1 if one was not told."""
    from gateway.config.schema import load_config
    from gateway.control.client import connect_to_daemon
    from gateway.control.requests import OverviewRequest

    deadline, reported = time.monotonic() + _LONGEST_WAIT_S, dict[str, str]()
    with connect_to_daemon(load_config(config).storage.folder) as daemon:
        while True:
            if not daemon:
                raise KinegateError("the daemon has stopped. See `systemctl status kinegate`.")
            state = daemon.ask(OverviewRequest())["wearers"][wearer]
            tests = [alert["id"] for alert in state["alerts"] if alert["kind"] == "test"]
            steps = state["steps"][tests[-1]] if tests else {}
            for step, result in steps.items():
                is_late = time.monotonic() >= deadline
                if step not in reported and (result != "waiting" or is_late):
                    reported[step] = result
                    print(f"{step}: {_in_words(result)}", flush=True)
            if steps.keys() <= reported.keys():
                break
            time.sleep(0.2)
    if set(reported.values()) - {"told"}:
        raise Exit(1)
    if reported:
        print("Ask each of them whether it has arrived, and woke the phone.")


def _in_words(result: str) -> str:
    if result == "told":
        return "sent"
    return f"FAILED: {'nothing was sent in time' if result == 'waiting' else result}"
