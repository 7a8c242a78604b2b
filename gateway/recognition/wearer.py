"""One wearer's detectors, and the aligners that cut their windows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from operator import attrgetter

from engines.layout import Layout, Sensor
from gateway.core.events import Event, Fall, SensorUnusable
from gateway.core.labels import ON_FOOT
from gateway.motion.align import Aligner, live_hop
from gateway.motion.samples import Samples
from gateway.motion.window import Window
from gateway.recognition.activity import ActivityDetector
from gateway.recognition.detector import Detector, require_sensors
from gateway.recognition.falls import FallDetector
from gateway.recognition.gaps import GapRules
from gateway.recognition.models import Bundles
from gateway.recognition.on_feet import OnFeetTracker
from gateway.recognition.usability import SensorUsability

# Busy hands can pass for walking for a few windows.
_WINDOWS_TO_PROVE_WALKING, _WINDOWS_TO_PROVE_WALKING_BY_WRIST = 2, 6
# For how long before the impact, or before now, an idle sensor must have been watched.
_FALLING_S, _WALKING_S = 1.0, 6.0

_due: Callable[[Aligner], float] = attrgetter("due")


class Wearer:
    """`lateness_s` names the sensors worn, and how late the samples of each may come."""

    def __init__(
        self, name: str, lateness_s: Mapping[Sensor, float], bundles: Bundles, phase: float = 0.0
    ) -> None:
        for bundle in bundles:
            require_sensors(name, lateness_s, bundle.manifest)
        self.name = name
        self.usability = SensorUsability(name, dict.fromkeys(s.position for s in lateness_s))
        stillness = {position: s.stillness for position, s in self.usability.sensors.items()}
        self.activity = ActivityDetector(name, bundles.activity.manifest, stillness)
        self.on_feet = OnFeetTracker(self.activity)
        self.falls = FallDetector(name, bundles.falls.manifest, self.activity)
        # Named and ordered as the bundles are, and so as their engines.
        self.detectors: dict[str, Detector] = {"activity": self.activity, "falls": self.falls}
        self._gaps = GapRules(name, self.falls.layout)
        self._activity_until, self._windows_on_foot = -math.inf, 0
        # Each is shown every activity window, once that is decided.
        self.observers: list[Callable[[Window], list[Event]]] = [self.on_feet.see]
        # Detectors on the same grid share one aligner, which cuts the longest of their windows.
        layouts = [detector.layout for detector in self.detectors.values()]
        longest = {_grid(each): each for each in sorted(layouts, key=lambda each: each.samples)}
        self._aligners = [Aligner(layout, lateness_s, phase=phase) for layout in longest.values()]
        self._layouts = list(longest.values())
        self._cuts = {
            name: (list(longest).index(_grid(detector.layout)), detector.layout)
            for name, detector in self.detectors.items()
        }

    @property
    def due(self) -> float:
        """No window can be complete before this time."""
        return min(map(_due, self._aligners))

    def push(self, sensor: Sensor, samples: Samples) -> None:
        self.usability.see_samples(sensor, samples.values)
        for aligner in self._aligners:
            aligner.push(sensor, samples)

    def replace_sensor(self, position: str, time: float | None) -> None:
        """Another is worn there. The last seconds are judged again once its samples are pushed."""
        self.usability.replace_sensor(position, time)
        self._gaps.forget_gaps()
        for aligner in self._aligners:
            aligner.forget(position)
        self.activity.forget(position)

    def cut_windows(
        self, cut: Callable[[Aligner], Iterator[Window]]
    ) -> Iterator[tuple[Window | None, ...]]:
        """Step by step, the next window of each aligner."""
        return zip_longest(*map(cut, self._aligners))

    def for_detectors(self, windows: Sequence[Window | None]) -> dict[str, Window]:
        """Of one such step, each detector's window, with sensors that are no evidence masked."""
        for window, layout in zip(windows, self._layouts, strict=True):
            if window:
                self.usability.see(window, layout)
        due = {}
        for name, (aligner, layout) in self._cuts.items():
            window, is_activity = windows[aligner], name == "activity"
            # A window that is given again, with late samples in it, can still hold a fall.
            if window and not (is_activity and window.time <= self._activity_until):
                last = window.last(layout.samples)
                due[name] = self.usability.masked(last, layout, jolts=not is_activity)
        if "activity" in due:
            self._activity_until = due["activity"].time
        return due

    def follow_up(self, windows: Mapping[str, Window], found: Sequence[Event]) -> list[Event]:
        """The events of the rules that build on what the detectors `found` in these windows."""
        events: list[Event] = []
        if window := windows.get("falls"):
            events += self._gaps.see(window, self.activity.steady.undoubted, found)
            for alarm in events:
                self.falls.note_alarm(alarm.time)
            for fall in (event for event in found if isinstance(event, Fall)):
                self.usability.whole_body_moved(fall.time - _FALLING_S, window.time)
        if window := windows.get("activity"):
            if self._has_walked():
                self.usability.whole_body_moved(window.time - _WALKING_S, window.time)
            for observe in self.observers:
                events += observe(window)
        for change in self.usability.take_events():
            is_off = isinstance(change, SensorUnusable) and change.cause == "not_worn"
            if is_off:
                self.activity.forget(change.position)
            events.append(change)
        return events

    def _has_walked(self) -> bool:
        if self.activity.steady.undoubted not in ON_FOOT:
            self._windows_on_foot = 0
            return False
        self._windows_on_foot += 1
        by_wrist = all(sensor.position == "wrist" for sensor in self.activity.heard)
        needed = _WINDOWS_TO_PROVE_WALKING_BY_WRIST if by_wrist else _WINDOWS_TO_PROVE_WALKING
        return self._windows_on_foot >= needed


def _grid(layout: Layout) -> object:
    return layout.sensors, layout.rate_hz, live_hop(layout)
