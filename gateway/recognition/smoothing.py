"""Window-by-window probabilities into one steady activity."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gateway.recognition.labels import POSTURES, UNKNOWN

_NEW_WINDOW_SHARE = 0.4
_ENTER_BELIEF = 0.6
_STAY_BELIEF = 0.3
# A change of activity passes through doubt. Only doubt that lasts is worth reporting.
_DOUBTFUL_WINDOWS = 4

Cause = Literal["no_data", "low_confidence", "vertical_unknown"]


class Verdict(NamedTuple):
    activity: str
    confidence: float
    cause: Cause | None = None


class SteadyActivity:
    """A running belief with hysteresis. Each method returns the new verdict if it changed."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._belief: list[float] = []
        self._activity: str | None = None
        self._doubts = 0

    def update(self, probabilities: list[float], *, knows_vertical: bool) -> Verdict | None:
        self._belief = [
            old + _NEW_WINDOW_SHARE * (new - old)
            for old, new in zip(self._belief or probabilities, probabilities, strict=True)
        ]
        belief = dict(zip(self._labels, self._belief, strict=True))
        best = max(belief, key=belief.__getitem__)
        blind = best in POSTURES and not knows_vertical
        if belief[best] >= _ENTER_BELIEF and not blind:
            self._doubts = 0
            return self._settle(Verdict(best, belief[best]))
        holds = belief.get(self._activity or UNKNOWN, 0.0) >= _STAY_BELIEF and not blind
        self._doubts = 0 if holds else self._doubts + 1
        if self._doubts < _DOUBTFUL_WINDOWS:
            return None
        return self._settle(
            Verdict(UNKNOWN, 0.0, "vertical_unknown" if blind else "low_confidence")
        )

    def lose_data(self) -> Verdict | None:
        self._belief, self._doubts = [], 0
        return self._settle(Verdict(UNKNOWN, 0.0, "no_data")) if self._activity else None

    def _settle(self, verdict: Verdict) -> Verdict | None:
        changed, self._activity = verdict.activity != self._activity, verdict.activity
        return verdict if changed else None
