"""Lying, from a wrist alone. For a few seconds it looks like sitting; over minutes it does not."""

from collections.abc import Mapping
from typing import Any

from gateway.core.labels import LYING, ON_FOOT, POSTURES, SITTING, STANDING

# Restlessness is the recent share of the time that lay within this long of a movement.
_AFTER_MOVEMENT_S = 10.0
_MEMORY_S = 180.0
_AT_FIRST = 0.5
_QUIET = 0.3
# By day it takes far longer: someone who sits an exam can be as quiet for over an hour.
_QUIET_S_AT_NIGHT, _QUIET_S_BY_DAY = 180.0, 5400.0
_UP_AT_NIGHT, _UP_BY_DAY = 0.9, 0.6
# Someone this quiet may be in bed, so they are not said to sit.
_UNSURE_AFTER_S = 300.0
# Standing that lasts longer with no walk is more often a vertical learned with the arm bent.
_LONGEST_STANDING_S = 360.0
# A resting forearm is much the same in both, so each must be far likelier than the other.
_SITTING_TIMES_AS_LIKELY, _LYING_TIMES_AS_LIKELY = 4.0, 5.0
# Once busy hands have shown that someone sits, they still do when their hands rest.
_SURE_OF_SITTING, _BUSY_WINDOWS_TO_BE_SEATED = 0.6, 30


class BedRest:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.in_bed = False
        self._restlessness, self._quiet_s = _AT_FIRST, 0.0
        self._busy_windows, self._stood_s = 0, 0.0

    def memory(self) -> dict[str, Any]:
        return {"in_bed": self.in_bed, "restlessness": round(self._restlessness, 2)}

    def restore(self, memory: Mapping[str, Any]) -> None:
        self.in_bed = memory.get("in_bed", False)
        self._restlessness = memory.get("restlessness", _AT_FIRST)

    def see(self, seconds: float, since_moved_s: float, activity: str | None, night: bool) -> None:
        moving = since_moved_s < _AFTER_MOVEMENT_S
        self._restlessness += (moving - self._restlessness) * seconds / _MEMORY_S
        self._stood_s += seconds * (activity == STANDING)
        if activity in ON_FOOT:
            self._stood_s = 0.0
            self.in_bed, self._restlessness = False, max(self._restlessness, _AT_FIRST)
        self._quiet_s = self._quiet_s + seconds if self._restlessness < _QUIET else 0.0
        if self._quiet_s >= (_QUIET_S_AT_NIGHT if night else _QUIET_S_BY_DAY):
            self.in_bed = True
        elif self._restlessness > (_UP_AT_NIGHT if night else _UP_BY_DAY):
            self.in_bed = False

    def weigh(self, chances: dict[str, float], activity: str | None) -> dict[str, float]:
        """The chances, less the postures that a wrist cannot know."""
        if self.in_bed:
            stepping = {label: chance for label, chance in chances.items() if label in ON_FOOT}
            return stepping | {LYING: 1 - sum(stepping.values())}
        if self._quiet_s > _UNSURE_AFTER_S:
            return {label: chance for label, chance in chances.items() if label not in POSTURES}
        if self._stood_s > _LONGEST_STANDING_S:
            chances = chances | {STANDING: 0.0}
        lying, sitting = chances.get(LYING, 0.0), chances.get(SITTING, 0.0)
        is_busy = sitting - _SITTING_TIMES_AS_LIKELY * lying > _SURE_OF_SITTING
        self._busy_windows = self._busy_windows + is_busy if activity == SITTING else 0
        if self._busy_windows >= _BUSY_WINDOWS_TO_BE_SEATED:
            return chances | {SITTING: sitting + lying, LYING: 0.0}
        return chances | {
            LYING: max(0.0, lying - _LYING_TIMES_AS_LIKELY * sitting),
            SITTING: max(0.0, sitting - _SITTING_TIMES_AS_LIKELY * lying),
        }
