"""The live pipeline's thread: queued notifications in, events and snapshots out."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager

from engines.engine import Engine
from engines.jobs import JobQueue
from gateway.core.events import ActivityChanged, Event
from gateway.core.snapshot import PipelineMemory, PipelineUpdate, WearerSnapshot
from gateway.core.wall_clock import WallClock
from gateway.motion.impacts import AFTERMATH_S
from gateway.pipeline.unjudged import alarms_for_unjudged, memory_with_unjudged
from gateway.pipeline.wearer_monitor import WearerMonitor
from gateway.pipeline.wearer_setup import WearerSetup
from gateway.pipeline.whereabouts import advise_links
from gateway.recognition.pipeline import Pipeline

log = logging.getLogger(__name__)

# A healthy link has delivered a window's last samples this soon after its end.
_DELIVERY_S = 0.25
_LONGEST_SLEEP_S = 1.0
# Wearers are decided in groups, in slots spread over the second, so no alert waits for them all.
_GROUP_SIZE, _SLOTS, _SLOT_S = 8, 5, 0.2
_ROUNDING_S = 1e-6
_MEMORY_EVERY_S = 20.0


class PipelineWorker:
    """Other threads reach it only through `jobs`, which run between turns."""

    def __init__(
        self,
        clock: WallClock,
        report: Callable[[PipelineUpdate], None],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock, self._report, self._now = clock, report, now
        self.jobs = JobQueue()
        self.turned_at = self.next_turn_at = now()
        self._monitors: dict[str, WearerMonitor] = {}
        self._engines: Sequence[Engine] = []
        # For wearers who have no monitor yet.
        self._stored: dict[str, PipelineMemory] = {}
        # By wearer. Each is stored in their own turn, so that no turn has to store everyone's.
        self._memory_due: dict[str, float] = {}
        self._stopping = False

    def set_wearers(
        self, setups: Sequence[WearerSetup], engines: Sequence[Engine]
    ) -> list[WearerSnapshot]:
        """A monitor that is replaced or removed first finishes its pending windows."""
        old, now = self._monitors, self._now()
        kept = {s.name for s in setups if s.name in old and old[s.name].can_continue_with(s)}
        self._drain([monitor for name, monitor in old.items() if name not in kept], now)
        self._monitors, self._engines = {}, engines
        for place, setup in enumerate(setups):
            name = setup.name
            if name in kept:
                self._monitors[name] = old[name]
                old[name].continue_with(setup)
                continue
            self._monitors[name] = WearerMonitor(setup, self._clock, phase=_phase(place))
            if memory := (old[name].memory() if name in old else self._stored.get(name)):
                self.restore(name, memory)
        self._stored = {}
        self._memory_due = {
            name: self._memory_due.get(name, now + _MEMORY_EVERY_S) for name in self._monitors
        }
        return [monitor.snapshot(now) for monitor in self._monitors.values()]

    def restore(self, wearer: str, memory: PipelineMemory) -> None:
        if wearer not in self._monitors:
            self._stored[wearer] = memory
            return
        try:
            if alarms := alarms_for_unjudged(wearer, memory, self._clock, self._now()):
                self._report(PipelineUpdate(alarms))
            self._monitors[wearer].restore(memory)
        except (LookupError, TypeError, ValueError) as error:  # Perhaps another version's.
            log.warning("%s: the verticals and timers begin anew: %r", wearer, error)

    def turn(self) -> float:
        """Decide and report what is due. Returns the time of the next turn."""
        now, monitors = self._now(), self._monitors.values()
        due = [monitor for monitor in monitors if now >= monitor.wearer.due + _DELIVERY_S]
        for monitor in due:
            monitor.read_sensors(now)
        events = Pipeline([monitor.wearer for monitor in due], self._engines).advance(now)
        if due:
            self._report(_update(events, due, now)._replace(memories=self._memories(due, now)))
        self.turned_at = now
        dues = {monitor.wearer.due for monitor in monitors}
        return min((_next_turn(due, now) for due in dues), default=now + _SLOT_S)

    def run(self, priority: Callable[[], AbstractContextManager[object]]) -> None:
        """Each turn is taken within `priority`."""
        self.jobs.run(0)
        while not self._stopping:
            with priority():
                self.next_turn_at = self.turn()
            self.jobs.run(min(self.next_turn_at - self._now(), _LONGEST_SLEEP_S))

    def stop(self) -> None:
        self._stopping = True
        self.set_wearers([], [])

    def _memories(
        self, monitors: Iterable[WearerMonitor], now: float
    ) -> list[tuple[str, PipelineMemory]]:
        """Those that it is time to store."""
        memories = []
        for monitor in monitors:
            if monitor.unjudged_have_changed() or now >= self._memory_due[monitor.name]:
                self._memory_due[monitor.name] = now + _MEMORY_EVERY_S
                memories.append((monitor.name, memory_with_unjudged(monitor, self._clock)))
        return memories

    def _drain(self, monitors: Sequence[WearerMonitor], now: float) -> None:
        """An impact in the last seconds is judged on the samples that there are."""
        if not monitors:
            return
        for monitor in monitors:
            monitor.read_sensors(now)
        memories = [(monitor.name, monitor.memory()) for monitor in monitors]
        pipeline = Pipeline([monitor.wearer for monitor in monitors], self._engines)
        events = [
            event
            for event in pipeline.flush(now + AFTERMATH_S + 2)
            if event.time <= now and not isinstance(event, ActivityChanged)
        ]
        for monitor in monitors:
            monitor.routine_tracker.activity_log.end_interval()
        self._report(_update(events, monitors, now)._replace(snapshots=(), memories=memories))


def _update(events: list[Event], monitors: Sequence[WearerMonitor], now: float) -> PipelineUpdate:
    activity = [
        (monitor.name, entry)
        for monitor in monitors
        for entry in monitor.routine_tracker.activity_log.take_entries()
    ]
    snapshots = [monitor.snapshot(now) for monitor in monitors]
    for monitor, snapshot in zip(monitors, snapshots, strict=True):
        own = (event for event in events if event.wearer == monitor.name)
        advise_links([worn.stream for worn in monitor.worn], snapshot, own, now)
    return PipelineUpdate(events, snapshots, activity)


def _phase(place: int) -> float:
    """The first groups take the slots. Later ones go between them."""
    between, slot = divmod(place // _GROUP_SIZE, _SLOTS)
    return (slot + between % _SLOTS / _SLOTS) / _SLOTS


def _next_turn(due: float, now: float) -> float:
    """A wearer whose samples are late is tried again in each slot."""
    first = max(due, now // 1 - 1)
    slots = max(0, math.floor((now - first - _DELIVERY_S) / _SLOT_S) + 1)
    return first + _DELIVERY_S + slots * _SLOT_S + _ROUNDING_S
