"""Decides which of a wearer's sensors are worn and working, and masks the others."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from engines.layout import Float32, Layout, Sensor
from gateway.core.events import SensorUnusable, SensorUsable, UnusableCause
from gateway.motion import handling
from gateway.motion.align import live_hop
from gateway.motion.window import Window
from gateway.recognition.sensor_faults import FaultCheck
from gateway.recognition.stillness import BRISK, Stillness

# An impact is judged 3 to 4 s after it, so this spans the whole of a fall.
_IDLE_S = 6.0
# A knock on a table is over sooner.
_BRISK_S_TO_BE_WORN = 3.0
# Someone who moves for this long also stirs their other sensors.
_CONTRADICTED_AFTER_S = 60.0
# Less is enough when the sensor that moved has been lost, and the still one would hide that.
_CONTRADICTED_ALONE_AFTER_S = 10.0
# A link that merely dropped is back sooner.
_LOST_AFTER_S = 12.0
_NOT_PICKED_UP_S = 20.0
_WHOLE = 0.999
_LIVE_BLOCK = 256


class Rows(NamedTuple):
    """Where one position is in a layout."""

    accelerometer: int
    gyroscope: int | None
    all: list[int]


class SensorStatus:
    """What is known about the sensor at one position."""

    def __init__(self) -> None:
        self.stillness, self.faults = Stillness(), FaultCheck()
        self.cause: UnusableCause | None = None
        self.brisk_s = 0.0
        # For how long other sensors have moved briskly since this one was last active.
        self.others_moved_s = 0.0
        self.dropped_at: float | None = None
        self.maybe_shaken_at = -math.inf


class SensorUsability:
    """A sensor is masked while it has a `cause`, and also in each window in which it lies idle
    while another moves, or is dropped or shaken. So no fall waits for the slower verdict.
    """

    def __init__(self, wearer: str, positions: Iterable[str]) -> None:
        self._wearer = wearer
        self.sensors = {position: SensorStatus() for position in positions}
        self._rows: dict[int, dict[str, Rows]] = {}
        self._events: list[SensorUnusable | SensorUsable] = []

    @property
    def causes(self) -> dict[str, UnusableCause]:
        """By position, for the sensors that are no evidence."""
        return {position: s.cause for position, s in self.sensors.items() if s.cause}

    def memory(self) -> dict[str, Any]:
        """By position."""
        return {
            position: {"not_worn": s.cause == "not_worn", **s.stillness.memory()}
            for position, s in self.sensors.items()
        }

    def restore(self, memory: Mapping[str, Any]) -> None:
        for position in memory.keys() & self.sensors.keys():
            sensor = self.sensors[position]
            sensor.stillness.restore(memory[position])
            sensor.cause = "not_worn" if memory[position]["not_worn"] else sensor.cause

    def take_events(self) -> list[SensorUnusable | SensorUsable]:
        events, self._events = self._events, []
        return events

    def set_not_worn(self, position: str, time: float) -> None:
        sensor = self.sensors[position]
        if not (sensor.cause or sensor.faults.seems_frozen):
            sensor.stillness.measure_movement_from_here()
            self._set_cause(position, "not_worn", time)

    def replace_sensor(self, position: str, time: float | None) -> None:
        """With no time, no event is sent."""
        if time is not None:
            self._set_cause(position, None, time)
        self.sensors[position] = SensorStatus()

    def whole_body_moved(self, since: float, time: float) -> None:
        """The wearer has walked or fallen. A sensor that has lain idle since is not on them."""
        if any(s.stillness.brisk_at > since and not s.cause for s in self.sensors.values()):
            for position, sensor in self.sensors.items():
                still = sensor.stillness
                seen_throughout = still.unbroken_since <= since
                if seen_throughout and still.active_at <= since and still.seen_until >= time:
                    self.set_not_worn(position, time)

    def see_samples(self, sensor: Sensor, values: Float32) -> None:
        status = self.sensors[sensor.position]
        # Noise shows only at rest, so the live blocks of a sensor in motion need no look.
        if sensor.kind == "accelerometer" and (not status.brisk_s or len(values) > _LIVE_BLOCK):
            status.faults.see_samples(values)

    def see(self, window: Window, layout: Layout) -> None:
        """Learn from the window's last second."""
        hop, end = live_hop(layout), window.time
        seconds, last = hop / layout.rate_hz, window.last(hop)
        moments, counts = last.measured(_moments).tolist(), last.counts()
        seen = []
        for position, (row, gyroscope, _) in self._rows_in(layout).items():
            sensor = self.sensors[position]
            if not counts[row] or end - seconds / 2 < sensor.stillness.seen_until:
                continue
            if counts[row] < _WHOLE * hop:
                heard = last.motion[row][:, last.valid[row] > 0]
                sensor.stillness.see_spread(end, handling.spread(heard))
                continue
            *mean, spread = moments[row]
            if gyroscope is not None and counts[gyroscope] >= _WHOLE * hop:
                *mean_rate, rate_spread = moments[gyroscope]
                sensor.faults.see_rotation(seconds, mean_rate, rate_spread, spread)
            sensor.faults.see_acceleration(end, seconds, mean, spread)
            sensor.stillness.see(end, seconds, mean, spread)
            sensor.brisk_s = sensor.brisk_s + seconds if spread > BRISK else 0.0
            if spread >= handling.WEAKEST_STROKE and handling.may_be_shaken(
                last.motion[row], spread
            ):
                sensor.maybe_shaken_at = end
            self._judge_alone(position, end)
            seen.append(position)
        if len(self.sensors) > 1:
            self._judge_against_others(seen, end, seconds)

    def masked(self, window: Window, layout: Layout, *, jolts: bool = False) -> Window:
        """With `jolts`, a sensor that was dropped or shaken in the window is masked too."""
        idle, time = self._idle(window.time), window.time
        start = time - layout.samples / layout.rate_hz
        # For each row, how many samples from the window's start are masked.
        masks: dict[int, int] = {}
        for position, (row, gyroscope, rows) in self._rows_in(layout).items():
            sensor = self.sensors[position]
            handled = jolts and sensor.stillness.violent_at > start and not sensor.cause
            if handled:
                handled = self._was_handled(sensor, window, row, layout.rate_hz)
            if sensor.cause or handled or position in idle or sensor.dropped_at is not None:
                masks |= dict.fromkeys(rows, layout.samples)
                continue
            if (sound_from := sensor.faults.impossible_until + 1.5) > start:
                masks |= dict.fromkeys(rows, math.ceil((sound_from - start) * layout.rate_hz))
            if gyroscope is not None and sensor.faults.gyroscope_is_faulty:
                masks[gyroscope] = layout.samples
        if not masks:
            return window
        motion, valid = window.motion.copy(), window.valid.copy()
        for row, count in masks.items():
            motion[row, :, :count] = valid[row, :count] = 0
        return Window(time, motion, valid)

    def _judge_alone(self, position: str, time: float) -> None:
        sensor = self.sensors[position]
        still = sensor.stillness
        if sensor.faults.is_faulty:
            self._set_cause(position, "faulty", time)
        elif sensor.cause == "faulty" or (
            sensor.cause and (still.moved_at == time or sensor.brisk_s >= _BRISK_S_TO_BE_WORN)
        ):
            self._set_cause(position, None, time)
        if sensor.dropped_at is not None:
            if still.active_at > sensor.dropped_at:
                sensor.dropped_at = None
            elif time - sensor.dropped_at >= _NOT_PICKED_UP_S:
                sensor.dropped_at = None
                self.set_not_worn(position, time)

    def _judge_against_others(self, seen: list[str], time: float, seconds: float) -> None:
        moving = [p for p in seen if self.sensors[p].brisk_s and not self.sensors[p].cause]
        for position in seen:
            sensor = self.sensors[position]
            if sensor.stillness.active_at == time or sensor.cause:
                sensor.others_moved_s = 0.0
                continue
            # Busy hands stir the chest, but not feet that rest on the floor. Nor the other way.
            if moving and "chest" in (position, *moving):
                sensor.others_moved_s += seconds
            if sensor.others_moved_s >= _CONTRADICTED_AFTER_S or self._hides_a_loss(sensor, time):
                self.set_not_worn(position, time)

    def _hides_a_loss(self, sensor: SensorStatus, time: float) -> bool:
        """Whether it shows no sign of being worn, and every sensor that did has been lost."""
        active_at = sensor.stillness.active_at
        if sensor.others_moved_s < _CONTRADICTED_ALONE_AFTER_S and active_at > -math.inf:
            return False
        livelier = [s for s in self.sensors.values() if s.stillness.active_at > active_at]
        return bool(livelier) and all(
            s.cause or time - s.stillness.seen_until > _LOST_AFTER_S for s in livelier
        )

    def _idle(self, time: float) -> list[str]:
        """The sensors that have lain dead still while another moved."""
        since, sensors = time - _IDLE_S, self.sensors
        idle = [
            position
            for position, s in sensors.items()
            if s.stillness.active_at <= since < s.stillness.seen_until
        ]
        if idle and any(s.stillness.brisk_at > since and not s.cause for s in sensors.values()):
            return idle
        return []

    def _was_handled(self, sensor: SensorStatus, window: Window, row: int, rate_hz: float) -> bool:
        at_rest = sensor.stillness.brisk_at < window.time
        maybe_shaken = sensor.maybe_shaken_at > window.time - window.valid.shape[1] / rate_hz
        if not (at_rest or maybe_shaken):
            return False
        acceleration, valid = window.motion[row], window.valid[row]
        if not valid[valid.argmin()]:
            acceleration = acceleration[:, valid > 0]
        if acceleration.shape[1] < 2 * rate_hz:
            return False
        if at_rest and valid[-1] and handling.was_dropped(acceleration, rate_hz):
            sensor.dropped_at = window.time
            return True
        return maybe_shaken and handling.was_shaken(acceleration, rate_hz)

    def _set_cause(self, position: str, cause: UnusableCause | None, time: float) -> None:
        was, self.sensors[position].cause = self.sensors[position].cause, cause
        if cause and cause != was:
            self._events.append(SensorUnusable(self._wearer, time, position, cause))
        elif was and not cause:
            self._events.append(SensorUsable(self._wearer, time, position, was))

    def _rows_in(self, layout: Layout) -> dict[str, Rows]:
        if (rows := self._rows.get(id(layout))) is None:
            rows = self._rows[id(layout)] = {}
            for position in self.sensors:
                own = {s.kind: n for n, s in enumerate(layout.sensors) if s.position == position}
                if "accelerometer" in own:
                    rows[position] = Rows(
                        own["accelerometer"], own.get("gyroscope"), [*own.values()]
                    )
        return rows


def _moments(motion: Float32, _valid: Float32) -> Float32:
    """For each sensor: the mean of each axis, and the spread."""
    means = motion.sum(axis=3) / motion.shape[3]
    return np.concatenate([means, handling.spreads(motion)[..., None]], axis=2)
