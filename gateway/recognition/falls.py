"""Looks at each impact, and at a doubtful one again half a minute later.

What becomes of someone who fell is for `care` to follow.
"""

import math
from dataclasses import dataclass
from functools import partial

from engines.bundle import Manifest
from gateway.core.events import Event, Fall, ImpactThenSilence, PossibleFall
from gateway.core.labels import FALL, SAME_FALL_WITHIN_S, FallSensitivity
from gateway.motion.history import MotionHistory
from gateway.motion.impacts import AFTERMATH_S, Impact, ImpactFinder
from gateway.motion.window import Window
from gateway.recognition.activity import ActivityDetector
from gateway.recognition.collapse import CollapseFinder
from gateway.recognition.detector import InferenceRequest
from gateway.recognition.recent_jolts import WEAKEST_WITH_WRIST, RecentJolts

# What the second look must reach. The model is trained so that 0.5 is the default.
LEAST_CONFIDENCE: dict[FallSensitivity, float] = {"low": 0.8, "normal": 0.5, "high": 0.2}
# At the first look, this share of it is a possible fall.
_POSSIBLE_SHARE = 0.2
# At the first look, these are so plain that the fall need not wait.
_PLAIN, _PLAIN_WITH_CHEST_AND_ANOTHER = 0.97, 0.85
# With no time after the impact to go by, this share of the usual confidence is enough.
_CUT_SHORT_SHARE = 0.5
# For a model with one look, by the number of positions heard. One alone is easily fooled.
_ONE_LOOK_CONFIDENCE = {1: 0.85, 2: 0.6, 3: 0.4}
_FIRST_LOOK_WINDOW_S = 6.4
_TOO_SOON_TO_JUDGE_S = 1.0


@dataclass
class _AwaitingSecondLook:
    event_id: str
    impact: Impact
    confidence: float
    looked_in_gap: bool = False


class FallDetector:
    def __init__(self, wearer: str, manifest: Manifest, activity: ActivityDetector) -> None:
        self._wearer, layout = wearer, manifest.layout
        self.sensitivity: FallSensitivity = "normal"
        self._fall_index = manifest.labels.index(FALL)
        self._second_look_s = manifest.second_look_s or 0.0
        self._history = MotionHistory(layout) if self._second_look_s else None
        if self._history:
            samples = round(_FIRST_LOOK_WINDOW_S * layout.rate_hz)
            layout = layout.model_copy(update={"samples": samples})
        self._finder = ImpactFinder(layout)
        self.layout = self._finder.search_layout
        self._collapses = CollapseFinder(activity, self.layout)
        self._wrist_jolts = RecentJolts()
        self._awaiting: list[_AwaitingSecondLook] = []
        self._last_fall = -math.inf

    def see(self, window: Window) -> list[InferenceRequest]:
        if self._history:
            self._history.add(window)
        requests = self._second_looks(window) if self._awaiting else []
        impact, collapsed = self._finder.find(window), self._collapses.see(window)
        if impact and "wrist" in impact.positions:
            if impact.strength >= WEAKEST_WITH_WRIST:
                self._wrist_jolts.add(impact.time)
            elif not collapsed:
                return requests
        if collapsed:
            impact = impact or self._finder.latest_moment(window)
        if impact and impact.time >= self._last_fall + SAME_FALL_WITHIN_S:
            answer = partial(self._after_first_look, impact, collapsed)
            requests.append(InferenceRequest(self._model_window(impact), answer))
        return requests

    def note_alarm(self, time: float) -> None:
        """Another rule has raised an alert for this moment, so it needs no second."""
        self._awaiting = [w for w in self._awaiting if not _same_fall(w.impact.time, time)]

    def unjudged(self) -> dict[str, float]:
        """The times of the likely impacts that await a second look, by `possible_fall` id."""
        return {
            each.event_id: each.impact.time
            for each in self._awaiting
            if not each.looked_in_gap
            and each.confidence >= _CUT_SHORT_SHARE * self._needed(each.impact)
        }

    def _model_window(self, impact: Impact) -> Window:
        if not self._history:
            return impact.window
        end = impact.window.time - AFTERMATH_S + self._second_look_s
        return self._history.window(end, impact.window)

    def _after_first_look(
        self, impact: Impact, collapsed: bool, probabilities: list[float]
    ) -> list[Event]:
        confidence, needed = self._confidence(impact, probabilities), self._needed(impact)
        if impact.silent_after_s is not None and impact.silent_after_s < _TOO_SOON_TO_JUDGE_S:
            return [ImpactThenSilence(self._wearer, impact.time)] if confidence >= needed else []
        has_chest_and_another = "chest" in impact.positions and len(impact.positions) > 1
        plain = _PLAIN_WITH_CHEST_AND_ANOTHER if has_chest_and_another else _PLAIN
        if confidence >= (plain if self._history else needed):
            return self._confirm(impact, confidence)
        is_possible = self._history is not None and confidence >= _POSSIBLE_SHARE * needed
        if not (is_possible or collapsed):
            return []
        if same := self._awaiting_near(impact):
            # Of one fall's jolts, the likeliest is looked at again.
            if confidence > same.confidence:
                same.impact, same.confidence, same.looked_in_gap = impact, confidence, False
            return []
        cause = "impact" if is_possible else "collapse"
        event = PossibleFall(self._wearer, impact.time, round(confidence, 2), cause)
        self._awaiting.append(_AwaitingSecondLook(event.id, impact, confidence))
        return [event]

    def _second_looks(self, window: Window) -> list[InferenceRequest]:
        """Those that are due. If the data stops, they are also taken early: it may never return."""
        requests = []
        in_gap = not window.valid[:, -round(AFTERMATH_S * self.layout.rate_hz) :].any()
        for waiting in self._awaiting.copy():
            is_due = window.time > waiting.impact.time + max(self._second_look_s, 2 * AFTERMATH_S)
            if is_due:
                self._awaiting.remove(waiting)
            if self._history and (is_due or (in_gap and not waiting.looked_in_gap)):
                answer = partial(self._after_second_look, waiting, in_gap)
                requests.append(InferenceRequest(self._model_window(waiting.impact), answer))
            waiting.looked_in_gap = in_gap
        return requests

    def _after_second_look(
        self, waiting: _AwaitingSecondLook, cut_short: bool, probabilities: list[float]
    ) -> list[Event]:
        confidence = self._confidence(waiting.impact, probabilities)
        if confidence < self._needed(waiting.impact) * (_CUT_SHORT_SHARE if cut_short else 1):
            return []
        return self._confirm(waiting.impact, confidence, waiting.event_id)

    def _confirm(self, impact: Impact, confidence: float, sent: str | None = None) -> list[Event]:
        if same := self._awaiting_near(impact):
            self._awaiting.remove(same)
            sent = sent or same.event_id
        if _same_fall(impact.time, self._last_fall):
            return []
        self._last_fall = max(self._last_fall, impact.time)
        return [Fall(self._wearer, impact.time, round(confidence, 2), sent)]

    def _awaiting_near(self, impact: Impact) -> _AwaitingSecondLook | None:
        return next((w for w in self._awaiting if _same_fall(w.impact.time, impact.time)), None)

    def _confidence(self, impact: Impact, probabilities: list[float]) -> float:
        """The model's, less the wrist's share of the penalty for recent jolts."""
        chance = probabilities[self._fall_index]
        if not self._history or "wrist" not in impact.positions:
            return chance
        penalty = self._wrist_jolts.penalty(impact.time) / len(impact.positions)
        return _with_odds_scaled(chance, math.exp(-penalty))

    def _needed(self, impact: Impact) -> float:
        """For a model with one look, the sensitivity scales the odds of its own thresholds."""
        usual = 0.5 if self._history else _ONE_LOOK_CONFIDENCE[min(len(impact.positions), 3)]
        return _with_odds_scaled(LEAST_CONFIDENCE[self.sensitivity], usual / (1 - usual))


def _with_odds_scaled(chance: float, factor: float) -> float:
    return factor * chance / (factor * chance + 1 - chance)


def _same_fall(time: float, other: float) -> bool:
    return abs(time - other) < SAME_FALL_WITHIN_S
