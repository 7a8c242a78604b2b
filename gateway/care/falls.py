"""Follows each fall until the wearer gets up, or a carer says that there was none."""

import math
from collections.abc import Iterable, Mapping
from typing import get_args

from gateway.care.record import CareRecord, Closing, FallEpisode, Stage
from gateway.core.events import (
    AlertClosed,
    Event,
    Fall,
    GotUp,
    ImpactThenSilence,
    StillDown,
    derived_id,
)
from gateway.core.labels import SAME_FALL_WITHIN_S
from gateway.core.snapshot import TimeSpan, WearerSnapshot

_STAGES: tuple[Stage, ...] = get_args(Stage)
_ON_FLOOR = ("down", "still_down")

EPISODE_KINDS = (Fall.event_type, ImpactThenSilence.event_type)
# By then the steady activity no longer rests on what came before the impact.
_SETTLED_AFTER_S = 6.0
_ON_FEET_FOR_S = 3.0
_ROUNDING_S = 1e-6
# Longer than any window is waited for, so that time alone never overtakes the evidence.
_LONGEST_WAIT_S = 4.0
_KEPT_FOR_S = 86_400.0
_MOST_KEPT = 100


class FallEpisodes:
    """One wearer's. Ended ones are kept for a day, so no old copy on the broker revives one."""

    def __init__(self, wearer: str) -> None:
        self._wearer = wearer
        self._episodes: dict[str, FallEpisode] = {}
        self._from_elsewhere: set[str] = set()
        self.unsaved = self.is_down = False

    @property
    def active(self) -> tuple[FallEpisode, ...]:
        return tuple(episode for episode in self._episodes.values() if episode.is_active)

    @property
    def awaits_still_down(self) -> bool:
        return any(episode.stage == "down" for episode in self._episodes.values())

    def observe(self, event: Event) -> None:
        if event.event_type in EPISODE_KINDS:
            self.merge([FallEpisode(event.id, event.time)])
        elif isinstance(event, AlertClosed) and (episode := self._episodes.get(event.alert)):
            stage = "false_alarm" if event.reason == "false_alarm" else episode.stage
            self.merge([episode._replace(stage=stage, answer=event.reason)])

    def update(
        self, now: float, snapshot: WearerSnapshot | None, still_down_after_s: float
    ) -> list[Event]:
        """`got_up` needs evidence. `still_down` needs none, so it also comes with no data."""
        if not self.is_down:
            return []
        judged_until = max(now - _LONGEST_WAIT_S, snapshot.judged_until if snapshot else -math.inf)
        up_at = self._got_up_at(snapshot.on_feet) if snapshot and snapshot.on_feet else None
        events: list[Event] = []
        for episode in list(self._episodes.values()):
            due = episode.time + still_down_after_s
            if episode.stage in _ON_FLOOR and up_at is not None:
                self.merge([episode._replace(stage="got_up")])
                events.append(GotUp(self._wearer, up_at, episode.id, round(up_at - episode.time)))
            elif episode.stage == "down" and judged_until >= due:
                self.merge([episode._replace(stage="still_down")])
                seconds, own_id = round(still_down_after_s), _still_down_id(episode)
                events.append(StillDown(self._wearer, due, episode.id, seconds, id=own_id))
        return events

    def merge(self, episodes: Iterable[FallEpisode]) -> None:
        """Of two copies of an episode, the later stage holds."""
        for episode in episodes:
            known = self._episodes.get(episode.id)
            if known:
                stage = max(known.stage, episode.stage, key=_STAGES.index)
                episode = known._replace(stage=stage, answer=known.answer or episode.answer)
            if episode != known:
                self._episodes[episode.id], self.unsaved = episode, True
                self._note_stages()

    def merge_record(
        self, record: CareRecord, made_at: float, closed: Mapping[str, Closing], *, foreign: bool
    ) -> None:
        """`closed` is what was known to be closed here before."""
        theirs = {each.id: each._replace(time=made_at + each.time) for each in record.falls}
        # One that was answered here and has since been dropped stays dropped.
        new = theirs.keys() - self._episodes.keys()
        self.merge(each for key, each in theirs.items() if not (key in new and key in closed))
        self._from_elsewhere |= new & self._episodes.keys() if foreign else set()
        for key in (record.closed.keys() - theirs.keys()) & self._episodes.keys():
            # They followed it to its end so long ago that only the closing is left.
            reason = record.closed[key].reason
            stage: Stage = "false_alarm" if reason == "false_alarm" else "still_down"
            self.merge([FallEpisode(key, made_at, stage, reason)])

    def was_raised_elsewhere(self, event: Event) -> bool:
        return event.event_type in EPISODE_KINDS and any(
            abs(self._episodes[key].time - event.time) <= SAME_FALL_WITHIN_S
            for key in self._from_elsewhere
        )

    def cancelled_still_downs(self) -> list[str]:
        """The ids that they would have."""
        episodes = self._episodes.values()
        return [_still_down_id(each) for each in episodes if each.stage == "false_alarm"]

    def record(self, now: float) -> list[FallEpisode]:
        return [episode._replace(time=episode.time - now) for episode in self._episodes.values()]

    def _got_up_at(self, on_feet: TimeSpan) -> float | None:
        """Only after the latest fall: someone who has fallen again is not up."""
        latest = max(episode.time for episode in self._episodes.values())
        up_at = max(on_feet.start, latest + _SETTLED_AFTER_S) + _ON_FEET_FOR_S
        return up_at if up_at <= on_feet.end + _ROUNDING_S else None

    def drop_old(self, now: float) -> None:
        ended = [episode for episode in self._episodes.values() if not episode.is_active]
        for n, episode in enumerate(reversed(ended)):
            if n >= _MOST_KEPT or now - episode.time > _KEPT_FOR_S:
                del self._episodes[episode.id]
                self._from_elsewhere.discard(episode.id)
                self._note_stages()

    def _note_stages(self) -> None:
        self.is_down = any(episode.stage in _ON_FLOOR for episode in self._episodes.values())


def _still_down_id(episode: FallEpisode) -> str:
    return derived_id("still_down", episode.id)
