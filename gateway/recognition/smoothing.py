"""Window-by-window probabilities into one steady activity."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from gateway.core.labels import (
    LOCOMOTION,
    LYING,
    ON_FOOT,
    POSTURES,
    SITTING,
    STANDING,
    STEPPING,
    UNKNOWN,
    WALKING,
)

Cause = Literal["no_data", "low_confidence", "vertical_unknown"]

# Added to each probability, so that no one window proves much.
_FLOOR = 0.03
_NEW_WINDOW_SHARE = 0.5
_UNDOUBTED_BELIEF = 0.3
_SETTLED_AFTER_WINDOWS = 30
# Further evidence to leave one kind of locomotion, which has lasted, for another.
_OTHER_LOCOMOTION = 40.0
# Instead, from walking to stairs. A flight is over in ten seconds.
_ONTO_STAIRS = 10.0
# A sensor that is dropped in a walk is found out in less time, and so is not said to lie down.
_LEAST_TO_GO_DOWN = 7.5
# The steps of the very old are so slight that the model takes some for standing.
_ODDS_OF_SLOW_WALKING = 2.5


class Caution(NamedTuple):
    """The evidence that a change needs, as a sum of log odds. A sure window gives 3.5."""

    # The odds that an activity needs to beat `unknown`.
    doubt: float
    usual: float
    # For stairs, running and cycling, which are rare in care.
    rare: float
    # The rest is further evidence, to leave an activity that has lasted.
    settled: float
    # Instead, to come to rest.
    stopping: float
    # Instead, from one of `alike_at_rest`: for a walk, and for another of them.
    setting_off: float
    lookalike: float
    alike_at_rest: tuple[str, ...]
    # Whether single flights of stairs can be told from walking.
    sees_flights: bool


BY_BODY = Caution(
    doubt=0.3,
    usual=2.5,
    rare=2.5,
    settled=5.0,
    stopping=5.0,
    setting_off=5.0,
    lookalike=25.0,
    alike_at_rest=(SITTING, STANDING),
    sees_flights=True,
)
# A hand does much that the body does not.
BY_WRIST = Caution(
    doubt=0.6,
    usual=4.0,
    rare=8.0,
    settled=15.0,
    stopping=25.0,
    setting_off=0.5,
    lookalike=50.0,
    alike_at_rest=(SITTING, STANDING, UNKNOWN),
    sees_flights=False,
)


class Verdict(NamedTuple):
    activity: str
    confidence: float
    cause: Cause | None = None


class SteadyActivity:
    """Sums each activity's evidence against the present one, and changes when that is enough.

    Each method returns the new verdict if it changed.
    """

    def __init__(self) -> None:
        self.activity: str | None = None
        # The activity, unless it only lingers while the latest windows speak against it.
        self.undoubted: str | None = None
        # How likely the latest windows make it that the wearer is on foot.
        self.on_foot = 0.0
        self._belief = 0.0
        # For each challenger: its evidence, and what it needed when that began.
        self._leads: dict[str, tuple[float, float]] = {}
        self._windows = 0

    def update(
        self, chances: Mapping[str, float], *, knows_vertical: bool, wrist_alone: bool = False
    ) -> Verdict | None:
        caution = BY_WRIST if wrist_alone else BY_BODY
        chances = dict(chances) if wrist_alone else _favouring_walking(chances)
        blind = 0.0 if knows_vertical else sum(chances.pop(label, 0.0) for label in POSTURES)
        stepping = sum(chances.get(label, 0.0) for label in STEPPING)
        chances[UNKNOWN] = max(blind, caution.doubt * (1 - max(stepping, *chances.values(), 0.0)))
        self._windows += 1
        self._add_evidence(chances, stepping, caution)
        goes_down = self.activity in LOCOMOTION and chances.get(LYING, 0.0) > 0.5
        proven = [
            label
            for label, (lead, needed) in self._leads.items()
            if lead >= needed and (lead >= _LEAST_TO_GO_DOWN or not goes_down)
        ]
        if not proven and not self.activity and self._windows > 3:
            proven = [UNKNOWN]
        verdict = None
        if proven:
            verdict = self._change_to(max(proven, key=chances.__getitem__), chances, blind)
        self._follow_belief(chances, changed=bool(proven))
        return verdict

    def lose_data(self) -> Verdict | None:
        known = self.activity not in (None, UNKNOWN)
        self.activity, self.undoubted = self.activity and UNKNOWN, None
        self._leads, self._windows, self.on_foot = {}, 0, 0.0
        return Verdict(UNKNOWN, 0.0, "no_data") if known else None

    def _add_evidence(
        self, chances: Mapping[str, float], stepping: float, caution: Caution
    ) -> None:
        """Starting and stopping are judged against all kinds of rest, or of locomotion, together.

        Doubt about the kind then neither hides a walk nor makes one of busy hands.
        """
        present = self.activity or UNKNOWN
        held, moves = chances.get(present, 0.0), present in LOCOMOTION
        moving = sum(chances.get(label, 0.0) for label in LOCOMOTION)
        last, self._leads = self._leads, {}
        for label, own in chances.items():
            if (label in LOCOMOTION) == moves:
                chance, rival = own, held
            elif moves:
                chance, rival = 1 - moving, moving
            else:
                is_main_gait = label in STEPPING and 2 * own > stepping
                chance, rival = stepping if is_main_gait else own, 1 - moving
            if (chance > rival + _FLOOR or label in last) and label != present:
                lead, needed = last.get(label) or (0.0, self._needed(present, label, caution))
                if (lead := lead + math.log((chance + _FLOOR) / (rival + _FLOOR))) > 0:
                    self._leads[label] = lead, needed

    def _needed(self, present: str, label: str, caution: Caution) -> float:
        further, settled = caution.settled, min(1.0, self._windows / _SETTLED_AFTER_WINDOWS)
        if caution.sees_flights and present == WALKING and label in STEPPING:
            further = _ONTO_STAIRS
        elif caution.sees_flights and present in STEPPING and label == WALKING:
            # A landing does not end a staircase, however short the flight before it was.
            further, settled = _OTHER_LOCOMOTION, 1.0
        elif present in LOCOMOTION:
            further = _OTHER_LOCOMOTION if label in LOCOMOTION else caution.stopping
        elif present in caution.alike_at_rest and label in caution.alike_at_rest:
            further = caution.lookalike
        elif present in caution.alike_at_rest and label == WALKING:
            further = caution.setting_off
        is_rare = label in LOCOMOTION and label != WALKING
        return (caution.rare if is_rare else caution.usual) + settled * further

    def _change_to(self, label: str, chances: Mapping[str, float], blind: float) -> Verdict:
        self._leads = {}
        self.activity, self._windows = label, 0
        if label != UNKNOWN:
            return Verdict(label, chances[label])
        return Verdict(UNKNOWN, 0.0, "vertical_unknown" if blind > 0.5 else "low_confidence")

    def _follow_belief(self, chances: Mapping[str, float], *, changed: bool) -> None:
        on_foot = sum(chances.get(label, 0.0) for label in ON_FOOT)
        self.on_foot += _NEW_WINDOW_SHARE * (on_foot - self.on_foot)
        own = on_foot if self.activity in ON_FOOT else chances.get(self.activity or UNKNOWN, 0.0)
        self._belief = own if changed else self._belief + _NEW_WINDOW_SHARE * (own - self._belief)
        self.undoubted = self.activity if self._belief >= _UNDOUBTED_BELIEF else None


def _favouring_walking(chances: Mapping[str, float]) -> dict[str, float]:
    walking, standing = chances.get(WALKING), chances.get(STANDING)
    if not (walking and standing):
        return dict(chances)
    share, either = 1 / (1 + standing / (_ODDS_OF_SLOW_WALKING * walking)), walking + standing
    return {**chances, WALKING: share * either, STANDING: (1 - share) * either}
