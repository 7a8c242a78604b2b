"""Sitting and standing look alike when still. How the wearer got there tells them apart."""

from gateway.core.labels import SITTING, STANDING, TRANSITIONS

_SURE_OF_TRANSITION = 0.8
_SURE_OF_SOMETHING_ELSE = 0.8
# Someone who was clearly seated, and then leans forward, has not stood up.
_CLEARLY_SEATED, _WINDOWS_TO_BE_SEATED = 0.6, 5
# A window that is surer than this of the other posture still wins, so a mistake cannot stick.
ODDS_AFTER_TRANSITION = 3.0


class PostureMemory:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._arrived_at: str | None = None
        self._seated_windows = 0

    def weigh(self, chances: dict[str, float]) -> dict[str, float]:
        """The chances of steady activities only. A transition counts as the posture it ends in."""
        steady = {label: chance for label, chance in chances.items() if label not in TRANSITIONS}
        is_seated = steady.get(SITTING, 0.0) > _CLEARLY_SEATED
        self._seated_windows = self._seated_windows + 1 if is_seated else 0
        if self._seated_windows >= _WINDOWS_TO_BE_SEATED:
            self._arrived_at = SITTING
        for transition, posture in TRANSITIONS.items():
            if chance := chances.get(transition):
                steady[posture] = steady.get(posture, 0.0) + chance
                if chance >= _SURE_OF_TRANSITION:
                    self._arrived_at = posture
        upright = steady.get(SITTING, 0.0) + steady.get(STANDING, 0.0)
        if 1 - upright >= _SURE_OF_SOMETHING_ELSE:
            self.forget()
        if self._arrived_at:
            raised = upright + (ODDS_AFTER_TRANSITION - 1) * steady[self._arrived_at]
            steady[self._arrived_at] *= ODDS_AFTER_TRANSITION
            for posture in steady.keys() & {SITTING, STANDING}:
                steady[posture] *= upright / raised
        return steady
