"""Follows one wearer window by window, for the routine's rules and the activity log."""

import math
from typing import Any

from gateway.config.calendar import is_night, local_time
from gateway.config.schema import CareConfig
from gateway.core.events import Event
from gateway.core.labels import UNKNOWN
from gateway.core.snapshot import PipelineMemory
from gateway.core.wall_clock import WallClock
from gateway.motion.align import live_hop
from gateway.motion.window import Window
from gateway.pipeline.activity_log import ActivityLog
from gateway.pipeline.routine import Observation, Routine
from gateway.pipeline.walks import WalkTracker
from gateway.pipeline.wear_timers import WearTimers
from gateway.recognition.wearer import Wearer


class RoutineTracker:
    def __init__(
        self,
        wearer: Wearer,
        care: CareConfig,
        clock: WallClock,
        *,
        logs_activity: bool = True,
    ) -> None:
        detector = wearer.activity
        self._detector, self._usability, self._clock = detector, wearer.usability, clock
        self._seconds = live_hop(detector.layout) / detector.layout.rate_hz
        self.wear_timers = WearTimers(wearer.usability)
        # True at first, since there is nothing to take back before the first monitored window.
        self._sensors_off = True
        self.routine = Routine(detector.wearer, care)
        self.activity_log, self._logs_activity = ActivityLog(), logs_activity
        self._walks = WalkTracker(detector)
        self._minute: float | None = None
        self._night = False

    def memory(self) -> dict[str, Any]:
        sensors = {"sensors": self._usability.memory(), "wear_timers": self.wear_timers.memory()}
        return self.routine.memory() | sensors | {"bed_rest": self._detector.bed_rest.memory()}

    def restore(self, memory: PipelineMemory) -> None:
        self.routine.restore(memory)
        self._detector.bed_rest.restore(memory.get("bed_rest", {}))
        self.wear_timers.restore(memory.get("wear_timers", {}))
        # 0.1.0 kept one flag for all of a wearer's sensors.
        unworn = {"not_worn": True, "poses": []}
        all_off = dict.fromkeys(self._usability.sensors, unworn) if memory.get("unworn") else {}
        self._usability.restore(memory.get("sensors", all_off))

    def see(self, window: Window) -> list[Event]:
        sensors = self._usability.sensors.values()
        if walks := self._walks.see(window):
            self.activity_log.count(*walks)
        if not self._detector.monitored:
            self.activity_log.add_gap()
            self._notice_sensors_off()
            return walks
        start, self._sensors_off = window.time - self._seconds, False
        activity = self._detector.steady.activity or UNKNOWN
        night = self._is_night(start + self._clock.offset) if self._clock.knows_hour else None
        self._detector.is_night = bool(night)
        moved_at = max((s.stillness.moved_at for s in sensors if not s.cause), default=-math.inf)
        second = Observation(
            window.time,
            self._seconds,
            activity,
            start if moved_at == -math.inf else moved_at,
            night,
        )
        events = self.routine.see(second)
        care = self.routine.care
        if self.wear_timers.see(window.time, self._seconds, care, by_day=night is False):
            events += self.routine.sensors_lie_still(second)
        steps = self._walks.take_steps()
        if self._logs_activity:
            self.activity_log.add(start, activity, self._seconds, steps)
            for event in events:
                self.activity_log.count(event)
        return walks + events

    def _notice_sensors_off(self) -> None:
        """What looked like rest since they last stirred is taken back."""
        sensors = self._usability.sensors.values()
        if not self._sensors_off and any(sensor.cause == "not_worn" for sensor in sensors):
            self._sensors_off = True
            self.routine.sensors_are_off()
            if self._logs_activity:
                self.activity_log.retract(max(s.stillness.stirred_at for s in sensors))

    def _is_night(self, unix_time: float) -> bool:
        if unix_time // 60 != self._minute:
            self._minute, care = unix_time // 60, self.routine.care
            self._night = is_night(local_time(unix_time, care), care)
        return self._night
