"""Counts a wearer's steps, and reports each walk with its speed."""

from statistics import median

import numpy as np

from engines.layout import KINDS, Sensor
from gateway.core.events import Event, Walk
from gateway.core.labels import ON_FOOT, RUNNING, WALKING
from gateway.motion.align import live_hop
from gateway.motion.samples import runs
from gateway.motion.window import Window
from gateway.recognition.activity import ActivityDetector
from gateway.recognition.cadence import cadence_hz
from gateway.recognition.strides import stride_speeds

_SHORTEST_S, _REPORT_EVERY_S, _SHORTEST_REMAINDER_S = 10.0, 60.0, 3.0
_LONGEST_PAUSE_S = 2.0
_SURE_OF_STEPS = 0.5
# Slow strides repeat only in more than one window.
_CADENCE_FROM_S, _CADENCE_HOLDS_S = 8.0, 4.0
# Speed is that of level walking, so stairs and running must be no more than a moment.
_LEAST_LEVEL_SHARE = 0.8
_FEWEST_STRIDES = 4


class WalkTracker:
    """A walk begins with the first windows that look like one, and counts once it is the steady
    activity. So the time that this takes loses no steps.
    """

    def __init__(self, activity: ActivityDetector) -> None:
        self._activity, layout = activity, activity.layout
        self._hop = live_hop(layout)
        self._hop_s = self._hop / layout.rate_hz
        ankle = [Sensor("ankle", kind) for kind in KINDS]
        self._ankle = [layout.sensors.index(s) for s in ankle if s in layout.sensors]
        self._uncounted_steps = 0.0
        self._begin()

    def _begin(self) -> None:
        # The last second of each window. The first `_reported` are kept for the cadence only.
        self._seconds: list[Window] = []
        self._reported = self._paused = self._not_level = 0
        self._steps = self._doubtful_steps = self._cadence_hz = 0.0
        self._cadence_until = -np.inf
        self._is_proven = False

    def see(self, window: Window) -> list[Event]:
        steady = self._activity.steady
        stepping = steady.on_foot >= _SURE_OF_STEPS and any(window.last(1).counts())
        if not (stepping or self._seconds):
            return []
        self._seconds.append(window.last(self._hop))
        self._paused = 0 if stepping else self._paused + 1
        if not stepping:
            is_over = self._paused * self._hop_s > _LONGEST_PAUSE_S or not self._activity.monitored
            return self._end() if is_over else []
        steps = self._hop_s * self._cadence(window)
        self._steps += steps
        self._doubtful_steps += steps
        if steady.undoubted in ON_FOOT:
            self._is_proven = True
            self._not_level += steady.undoubted != WALKING
            self._uncounted_steps += self._doubtful_steps
            self._doubtful_steps = 0.0
        if (len(self._seconds) - self._reported) * self._hop_s < _REPORT_EVERY_S:
            return []
        events = self._report(self._seconds[self._reported :])
        self._seconds = self._seconds[-round(_CADENCE_FROM_S / self._hop_s) :]
        self._reported, self._steps, self._not_level = len(self._seconds), 0.0, 0
        return events

    def take_steps(self) -> float:
        """Those since the last call."""
        steps, self._uncounted_steps = self._uncounted_steps, 0.0
        return steps

    def _end(self) -> list[Event]:
        seconds = self._seconds[self._reported : -self._paused]
        shortest_s = _SHORTEST_REMAINDER_S if self._reported else _SHORTEST_S
        events = self._report(seconds) if len(seconds) * self._hop_s >= shortest_s else []
        self._begin()
        return events

    def _report(self, seconds: list[Window]) -> list[Event]:
        if not self._is_proven:
            return []
        is_level = 1 - self._not_level / len(seconds) >= _LEAST_LEVEL_SHARE
        speed = self._speed(_joined(seconds)) if is_level else None
        length = round(len(seconds) * self._hop_s)
        return [Walk(self._activity.wearer, seconds[-1].time, length, round(self._steps), speed)]

    def _speed(self, walk: Window) -> float | None:
        if len(self._ankle) < len(KINDS):
            return None
        heard = walk.valid[self._ankle].min(axis=0) > 0
        acceleration, turn_rate = walk.motion[self._ankle]
        rate_hz, speeds = self._activity.layout.rate_hz, []
        for start, end in runs(heard).tolist():
            speeds += stride_speeds(acceleration[:, start:end], turn_rate[:, start:end], rate_hz)
        # The median, because starting, turning and stopping are slower.
        return round(median(speeds), 2) if len(speeds) >= _FEWEST_STRIDES else None

    def _cadence(self, window: Window) -> float:
        if window.time >= self._cadence_until:
            recent = _joined(self._seconds[-round(_CADENCE_FROM_S / self._hop_s) :])
            for each in (recent, window) if recent.valid.size > window.valid.size else (window,):
                if (whole := each.valid.all(axis=1)).any():
                    self._cadence_hz = cadence_hz(
                        each.motion[whole],
                        self._activity.layout.rate_hz,
                        running=self._activity.steady.activity == RUNNING,
                        has_ankle=bool(each.valid[self._ankle].all(axis=1).any()),
                    )
                    self._cadence_until = window.time + _CADENCE_HOLDS_S
                    break
        return self._cadence_hz


def _joined(seconds: list[Window]) -> Window:
    motion = np.concatenate([second.motion for second in seconds], axis=2)
    valid = np.concatenate([second.valid for second in seconds], axis=1)
    return Window(seconds[-1].time, motion, valid)
