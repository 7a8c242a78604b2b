"""Falls that a gap in the data keeps the model from seeing. Both give `impact_then_silence`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engines.layout import Float32, Layout
from gateway.core.events import Event, Fall, ImpactThenSilence
from gateway.core.labels import LYING, ON_FOOT, SAME_FALL_WITHIN_S, STANDING
from gateway.motion.align import live_hop
from gateway.motion.directions import cosine
from gateway.motion.handling import spread
from gateway.motion.impacts import AFTERMATH_S, excess
from gateway.motion.window import Window

# In g above gravity, after the grid's low-pass.
_HARD_IMPACT, _HARDEST_HEEL_STRIKE = 1.2, 3.0
_STANDS_OUT_BY = 1.5
_LOST_WITHIN_S = 1.0
_SHORTEST_GAP_S = 0.8
# In a longer gap there is time to go to bed.
_LONGEST_GAP_S = 9.0
# After a gap, being down is looked for between these two.
_SETTLED_AFTER_S, _WATCHED_FOR_S = 3.0, 8.0
_KEPT_S = _LONGEST_GAP_S + _WATCHED_FOR_S + 3.0
# By position, the first that is heard deciding: how far it has turned when the wearer is down.
_DOWN_COSINES = {
    position: math.cos(math.radians(degrees))
    for position, degrees in (("chest", 55), ("ankle", 55), ("wrist", 40))
}
_UNTURNED_COSINE = math.cos(math.radians(25))
# The root mean square about the mean, in m/s².
_RESTING = 0.7


@dataclass(eq=False)
class _Gap:
    """From the end of one whole second to the start of the next."""

    start: float
    end: float
    before: Window
    # Otherwise they stood.
    walked: bool


class GapRules:
    """Shown the fall detector's windows, in which only usable sensors are left."""

    def __init__(self, wearer: str, layout: Layout) -> None:
        self._wearer, self._rate_hz, self._hop = wearer, layout.rate_hz, live_hop(layout)
        self._rows = {
            s.position: n for n, s in enumerate(layout.sensors) if s.kind == "accelerometer"
        }
        self._window_s = layout.samples / layout.rate_hz
        self._row_list = list(self._rows.values())
        self._hard = np.array(
            [_HARDEST_HEEL_STRIKE if p == "ankle" else _HARD_IMPACT for p in self._rows]
        )
        # By their times: the latest windows, and the activity when each was first seen.
        self._recent: dict[float, tuple[Window, str | None]] = {}
        self._hop_s = self._hop / layout.rate_hz
        self._whole_at = self._seen_until = self._last_alarm = -math.inf
        self._gaps: list[_Gap] = []

    def see(self, window: Window, activity: str | None, found: Sequence[Event]) -> list[Event]:
        """`found` is what the detectors made of this window. No fall is told twice."""
        for event in found:
            if isinstance(event, Fall | ImpactThenSilence):
                self._last_alarm = max(self._last_alarm, event.time)
        heard, is_whole = window.measured(_heard), bool(window.measured(_is_whole))
        if not is_whole and not heard.any() and window.time - self._whole_at < self._window_s:
            # What was heard has been masked since. That is no gap.
            self.forget_gaps()
        span = None if is_whole else self._impact_before_gap(window, heard)
        if window.time > self._seen_until:
            self._remember(window, activity, is_whole=is_whole or bool(heard[-self._hop :].all()))
            span = self._fall_in_gap(window, activity) or span
        else:
            self._recent[window.time] = window, self._recent.get(window.time, (None, None))[1]
        if span is None or self._last_alarm > span[0] - SAME_FALL_WITHIN_S:
            return []
        self._last_alarm = span[1]
        return [ImpactThenSilence(self._wearer, span[0])]

    def forget_gaps(self) -> None:
        """No turn can be measured from one sensor to another."""
        self._whole_at, self._gaps = -math.inf, []

    def _impact_before_gap(
        self, window: Window, heard: NDArray[np.bool_]
    ) -> tuple[float, float] | None:
        """A hard impact in the second whose aftermath has just ended, if much of that is lost."""
        second, count = round(self._rate_hz), len(heard)
        first = count - round(AFTERMATH_S * self._rate_hz) - self._hop
        by_sensor = excess(window.motion[self._row_list])
        strength = by_sensor.sum(axis=0)
        at = max(0, first) + int(strength[max(0, first) : first + self._hop].argmax())
        lost = ~heard[at : at + round(AFTERMATH_S * self._rate_hz)]
        if (
            not lost[: round(_LOST_WITHIN_S * self._rate_hz)].any()
            or lost.sum() < _SHORTEST_GAP_S * self._rate_hz
            or (by_sensor[:, at] < self._hard).all()
            or strength[at] < strength[max(0, at - second) : at + second].max()
            or strength[at] < _STANDS_OUT_BY * strength[: max(1, at - second)].max()
        ):
            return None
        turns = self._turns(window, slice(max(0, at - 3 * second), max(1, at - second)), window)
        if turns.get("chest", turns.get("ankle", -1.0)) > _UNTURNED_COSINE:
            return None  # The data is back, and shows them as they were.
        time = window.time - (count - at) / self._rate_hz
        return time, time

    def _remember(self, window: Window, activity: str | None, *, is_whole: bool) -> None:
        time = self._seen_until = window.time
        self._recent[time] = window, activity
        while (oldest := next(iter(self._recent))) < time - _KEPT_S:
            del self._recent[oldest]
        if not is_whole:
            return
        start, end, self._whole_at = self._whole_at, time - self._hop_s, time
        if self._hop_s / 2 < end - start < _LONGEST_GAP_S + self._hop_s / 2:
            before = {a for at, (_, a) in self._recent.items() if start - 2.5 < at <= start}
            if not before.isdisjoint((*ON_FOOT, STANDING)):
                walked = not before.isdisjoint(ON_FOOT)
                self._gaps.append(_Gap(start, end, self._recent[start][0], walked))

    def _fall_in_gap(self, window: Window, activity: str | None) -> tuple[float, float] | None:
        """A gap that the wearer went into on their feet, if they are now down."""
        for gap in [gap for gap in self._gaps if window.time >= gap.end + _SETTLED_AFTER_S]:
            is_down = activity not in ON_FOOT and self._is_down(gap, window, activity)
            if is_down or activity in ON_FOOT or window.time >= gap.end + _WATCHED_FOR_S:
                self._gaps.remove(gap)
            if is_down and self._seconds_lost(gap) >= _SHORTEST_GAP_S:
                return gap.start, gap.end
        return None

    def _seconds_lost(self, gap: _Gap) -> float:
        """Late samples may have filled it since."""
        during = [w for at, (w, _) in self._recent.items() if gap.start < at < gap.end + 0.1]
        heard = sum(int(w.valid[:, -self._hop :].any(axis=0).sum()) for w in during)
        return gap.end - gap.start - heard / self._rate_hz

    def _is_down(self, gap: _Gap, window: Window, activity: str | None) -> bool:
        # The fall may have begun in the last second before the gap.
        second = round(self._rate_hz)
        turns = self._turns(gap.before, slice(-3 * second, -second), window)
        position = next((p for p in _DOWN_COSINES if p in turns), None)
        # Without the chest, standing is too easily taken for sitting.
        if position is None or not (gap.walked or position == "chest"):
            return False
        if activity == LYING and turns[position] < _UNTURNED_COSINE:
            return True
        resting = spread(window.motion[self._rows[position], :, -2 * second :]) < _RESTING
        return resting and turns[position] < _DOWN_COSINES[position]

    def _turns(self, earlier: Window, part: slice, later: Window) -> dict[str, float]:
        """By position, the cosine of the turn from that part of one window to another's end."""
        turns, last = {}, slice(-self._hop, None)
        for position, row in self._rows.items():
            if earlier.valid[row, part].any() and later.valid[row, last].mean() > 0.5:
                turns[position] = cosine(
                    earlier.motion[row, :, part].sum(axis=1).tolist(),
                    later.motion[row, :, last].sum(axis=1).tolist(),
                )
        return turns


def _heard(_motion: Float32, valid: Float32) -> NDArray[np.bool_]:
    """At each moment, whether any sensor was."""
    return np.asarray(valid.max(axis=1) > 0)


def _is_whole(motion: Float32, valid: Float32) -> NDArray[np.bool_]:
    return np.asarray(_heard(motion, valid).all(axis=1))
