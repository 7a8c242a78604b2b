"""Sitting or lying, from the chest of someone who has not been seen to walk.

With no walk to show the vertical, upright is the direction in which the trunk stirs and spends
its days, and not the one in which it spends its nights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gateway.core.labels import LYING, SITTING
from gateway.motion.directions import Vector, cosine, towards, unit

_SAME_POSE, _OTHER_POSE, _OPPOSITE = (math.cos(math.radians(d)) for d in (20, 55, 140))
# From the seated pose, which often leans back by 30°. A reach goes as far, but does not last.
_SITTING, _LYING, _FLAT = (math.cos(math.radians(d)) for d in (25, 35, 70))
_LYING_AFTER_S = 15.0
# In m/s²: a second's spread, and the change of its mean.
_STIR_SPREAD, _STIR_CHANGE = 0.2, 0.1
_ASLEEP_AFTER_S = 120.0
# What a second adds to the score of its pose.
_STIRRING, _STILL_BY_DAY, _STILL_AT_NIGHT, _ASLEEP = 1.0, 0.15, 0.0, -1.0
# A sensor lies flat on the chest, so with its z axis this near the vertical the wearer is supine.
_FACE_UP, _SHARE_IF_FACE_UP = math.cos(math.radians(35)), 0.1
_ENOUGH, _TIMES_ANY_RIVAL, _ALSO_SEATED = 50.0, 1.5, 0.5
_MEMORY_S = 2 * 86_400.0
_JUDGE_EVERY_S = 5.0


@dataclass
class _Pose:
    direction: Vector
    score: float = 0.0
    seconds: float = 0.0


class SeatedTrunk:
    def __init__(self) -> None:
        self._poses: list[_Pose] = []
        self._upright: list[_Pose] = []
        self._last: Sequence[float] | None = None
        self._still_s = self._down_s = self._unjudged_s = 0.0

    def memory(self) -> list[Any]:
        return [[p.direction, round(p.score, 1), round(p.seconds)] for p in self._poses]

    def restore(self, memory: Sequence[Any]) -> None:
        self._poses = [_Pose(unit(*direction), *figures) for direction, *figures in memory]
        self._judge()

    def forget(self) -> None:
        self.restore([])

    def see(self, seconds: float, mean: Sequence[float], spread: float, night: bool) -> str | None:
        """The posture, if it can be told."""
        stirs = spread > _STIR_SPREAD or math.dist(mean, self._last or mean) > _STIR_CHANGE
        self._last, self._still_s = mean, 0.0 if stirs else self._still_s + seconds
        if not any(mean):
            return None
        direction = unit(*mean)
        self._add(direction, seconds, self._worth(direction, night))
        self._unjudged_s += seconds
        if self._unjudged_s >= _JUDGE_EVERY_S:
            self._judge()
        if not self._upright:
            return None
        upright = max(cosine(direction, pose.direction) for pose in self._upright)
        self._down_s = self._down_s + seconds if upright < _LYING else 0.0
        if self._down_s:
            return LYING if self._down_s > _LYING_AFTER_S or upright < _FLAT else None
        return SITTING if upright > _SITTING else None

    def _worth(self, direction: Vector, night: bool) -> float:
        if night and self._still_s > _ASLEEP_AFTER_S:
            return _ASLEEP
        worth = (_STILL_AT_NIGHT if night else _STILL_BY_DAY) if self._still_s else _STIRRING
        if abs(direction[2]) > _FACE_UP:
            return 0.0 if self._still_s else _SHARE_IF_FACE_UP * worth
        return worth

    def _add(self, direction: Vector, seconds: float, worth: float) -> None:
        pose = next((p for p in self._poses if cosine(p.direction, direction) > _SAME_POSE), None)
        if pose is None:
            self._poses.append(pose := _Pose(direction))
        pose.score += worth * seconds
        pose.seconds += seconds
        share = seconds / min(pose.seconds, 3600)
        pose.direction = towards(pose.direction, direction, share)

    def _judge(self) -> None:
        kept, self._unjudged_s = 1 - self._unjudged_s / _MEMORY_S, 0.0
        for pose in self._poses:
            pose.score, pose.seconds = pose.score * kept, pose.seconds * kept
        # Poses that were only passed through go.
        self._poses = sorted((p for p in self._poses if p.seconds > 2), key=lambda p: -p.seconds)
        # Nobody rests upside down, so two opposite poses are the two sides in bed.
        possible = [
            pose
            for pose in self._poses
            if not any(
                other.seconds > 60 and cosine(pose.direction, other.direction) < _OPPOSITE
                for other in self._poses
            )
        ]
        self._upright = []
        if best := max(possible, key=lambda pose: pose.score, default=None):
            near = [p for p in possible if cosine(p.direction, best.direction) >= _OTHER_POSE]
            rival = max((pose.score for pose in possible if pose not in near), default=0.0)
            if best.score >= max(_ENOUGH, _TIMES_ANY_RIVAL * rival):
                # One sits forward at a table, and back to rest.
                self._upright = [p for p in near if p.score >= _ALSO_SEATED * best.score]
