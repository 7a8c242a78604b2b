"""Runs the configured command, such as a siren's, for an alert that reaches no broker or person."""

import logging
import math
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from functools import partial

from engines.errors import KinegateError
from engines.jobs import run_into
from gateway.care.outbox import OutboxMessage
from gateway.care.state import CareSubscriber
from gateway.config.notifications import ALARM, AlarmConfig
from gateway.core.alerts import ALERT_KINDS
from gateway.core.events import Reminder
from gateway.notify.steps import Message, Step

log = logging.getLogger(__name__)

_BROKER_ACCEPTS_WITHIN_S = 5.0
_LONGEST_RUN_S = 60.0
# A command that has run for this long is taken to be sounding.
_FAILS_WITHIN_S = 5.0


class LocalAlarm(CareSubscriber):
    """A connection can be dead long before it is seen to be, so only a delivery counts."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        # By event id, with the time at which to give up on the broker.
        self._undelivered: dict[str, tuple[float, OutboxMessage]] = {}
        # By wearer: when it last ran for want of a broker, and how that run ends.
        self._last_runs: dict[str, tuple[float, futures.Future[None]]] = {}
        self._latest_run: futures.Future[None] | None = None

    def on_event(self, message: OutboxMessage) -> None:
        if message.event_type in (*ALERT_KINDS, Reminder.event_type):
            self._undelivered[message.id] = self._now() + _BROKER_ACCEPTS_WITHIN_S, message

    def on_delivered(self, event_id: str) -> None:
        self._undelivered.pop(event_id, None)

    def on_released(self, wearer: str) -> None:
        self._last_runs.pop(wearer, None)

    on_removed = on_released

    def sound(
        self, command: Sequence[str], cannot_be_sent: Callable[[OutboxMessage], bool]
    ) -> None:
        """Returns at once."""
        for due, message in list(self._undelivered.values()):
            if self._now() >= due or cannot_be_sent(message):
                del self._undelivered[message.id]
                if command:
                    self._last_runs[message.wearer] = (
                        self._now(),
                        self._start(command, message.text),
                    )

    def failures(self) -> dict[str, str]:
        run = self._latest_run
        return {ALARM: str(run.exception())} if run and run.done() and run.exception() else {}

    def steps(self, config: AlarmConfig) -> list[Step]:
        """For an alert that stays unanswered, it is a step like the others."""
        send = partial(self._send, config.command)
        step = Step(ALARM, 60 * config.after_minutes, config.kinds, lambda _: True, send)
        return [step] if config.command else []

    def _send(self, command: Sequence[str], message: Message) -> None:
        """On the step's thread. One reminder must not run the command for both reasons."""
        started_at, run = self._last_runs.get(message.wearer, (-math.inf, None))
        if not run or self._now() - started_at > _FAILS_WITHIN_S:
            run = self._start(command, message.event)
        if futures.wait([run], _FAILS_WITHIN_S).done:
            run.result()

    def _start(self, command: Sequence[str], event: str) -> futures.Future[None]:
        self._latest_run = run = futures.Future[None]()
        job = partial(_run, command, event)
        threading.Thread(target=run_into, args=(run, job), daemon=True).start()
        return run


def _run(command: Sequence[str], event: str) -> None:
    """The event is only ever standard input, never part of the command."""
    try:
        subprocess.run(command, input=f"{event}\n".encode(), timeout=_LONGEST_RUN_S, check=True)
        return
    except OSError as error:
        problem = f"cannot run: {error.strerror}"
    # Not the errors' own words: those hold the arguments, and one may be a token.
    except subprocess.CalledProcessError as error:
        problem = f"ended with status {error.returncode}"
    except subprocess.TimeoutExpired:
        log.error("%s %s was stopped after %g s", ALARM, command[0], _LONGEST_RUN_S)
        return
    log.error("%s %s %s", ALARM, command[0], problem)
    raise KinegateError(f"the command {problem}")
