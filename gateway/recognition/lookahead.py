"""Runs a recording's next windows through the activity model along with the present one.

A batch takes a third of the time, but each answer can change the verticals that the next window is
turned by. So those are guessed, and an answer is used only if its guess proves exactly right.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from gateway.core.events import Event
from gateway.motion.directions import Vector
from gateway.motion.mounting import Mounting
from gateway.motion.window import Batch, Window
from gateway.recognition.detector import InferenceRequest

# Few at first, since those after the start or the end of a walk are thrown away.
_FEWEST_AHEAD, _MOST_AHEAD = 7, 31


class Answer(NamedTuple):
    verticals: Mapping[str, Vector]
    knows_vertical: bool
    probabilities: list[float]


class Lookahead:
    def __init__(self, mounting: Mounting, hop_s: float) -> None:
        self._mounting, self._hop_s = mounting, hop_s
        self._answers: dict[tuple[Batch, int], Answer] = {}
        # Since the last wrong guess.
        self._right = 0

    def answer_for(self, window: Window) -> Answer | None:
        answer = self._answers.pop((window.batch, window.place), None)
        if answer and answer.verticals != self._mounting.verticals:
            self._right, answer = 0, None
        self._right += answer is not None
        return answer

    def requests_after(self, window: Window, *, walking: bool) -> list[InferenceRequest]:
        """They assume that the wearer goes on walking, or on not walking."""
        most = min(_FEWEST_AHEAD + self._right // 4, _MOST_AHEAD)
        if not (following := window.following(most, self._hop_s)):
            return []
        mounting = self._mounting.copy() if walking else self._mounting
        self._answers, requests = {}, []
        for before, after in zip([window, *following], following, strict=False):
            if walking:
                mounting.learn(before)
            framed, knows_vertical = mounting.upright(after)
            keep = partial(self._keep, after, mounting.verticals, knows_vertical)
            requests.append(InferenceRequest(framed, keep))
        return requests

    def _keep(
        self,
        window: Window,
        verticals: Mapping[str, Vector],
        knows_vertical: bool,
        probabilities: list[float],
    ) -> list[Event]:
        self._answers[window.batch, window.place] = Answer(verticals, knows_vertical, probabilities)
        return []
