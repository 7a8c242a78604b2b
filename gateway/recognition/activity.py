"""One wearer's steady activity, and the vertical that it rests on."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress

from engines.bundle import Manifest
from engines.layout import Sensor
from gateway.core.events import ActivityChanged, Event
from gateway.core.labels import POSTURES, STEPPING, WALKING
from gateway.motion.align import live_hop
from gateway.motion.mounting import Mounting
from gateway.motion.window import Window
from gateway.recognition.bed_rest import BedRest
from gateway.recognition.detector import InferenceRequest, has_needed_sensors
from gateway.recognition.lookahead import Lookahead
from gateway.recognition.posture import PostureMemory
from gateway.recognition.seated_trunk import SeatedTrunk
from gateway.recognition.smoothing import SteadyActivity, Verdict
from gateway.recognition.stillness import Stillness

_SURE = 0.7


class ActivityDetector:
    def __init__(self, wearer: str, manifest: Manifest, stillness: Mapping[str, Stillness]) -> None:
        self.wearer = wearer
        self._manifest, self._stillness = manifest, stillness
        self.layout = manifest.layout
        self.mounting = Mounting(self.layout) if self.layout.frame == "upright" else None
        self._posture = PostureMemory()
        self.steady = SteadyActivity()
        self.bed_rest, self.seated_trunk = BedRest(), SeatedTrunk()
        self._hop_s = live_hop(self.layout) / self.layout.rate_hz
        self._lookahead = Lookahead(self.mounting, self._hop_s) if self.mounting else None
        self._is_learning = False
        # Set by whoever knows the hour.
        self.is_night = False
        self.heard: list[Sensor] = []
        self.monitored = False

    def forget(self, position: str) -> None:
        """A sensor that was off the body may come back another way round."""
        if self.mounting:
            self.mounting.forget(position)
        if position == "chest":
            self.seated_trunk.forget()
        elif position == "wrist":
            self.bed_rest.reset()

    def see(self, window: Window) -> Sequence[InferenceRequest | Event]:
        self.heard = list(compress(self.layout.sensors, window.covered()))
        self.monitored = has_needed_sensors(self.heard, self._manifest)
        if not self.monitored:
            self._posture.forget()
            return self._events(self.steady.lose_data(), window.time)
        if not (self.mounting and self._lookahead):
            return [InferenceRequest(window, partial(self._answer, window, True))]
        if known := self._lookahead.answer_for(window):
            return self._answer(window, known.knows_vertical, known.probabilities)
        framed, knows_vertical = self.mounting.upright(window)
        ahead = self._lookahead.requests_after(window, walking=self._is_learning)
        return [InferenceRequest(framed, partial(self._answer, window, knows_vertical)), *ahead]

    def _answer(self, raw: Window, knows_vertical: bool, probabilities: list[float]) -> list[Event]:
        chances = dict(zip(self._manifest.labels, probabilities, strict=True))
        if knows_vertical and self.mounting and self.mounting.forgotten:
            self.heard = [s for s in self.heard if s.position not in self.mounting.forgotten]
        self._is_learning = _shows_vertical(chances, knows_vertical)
        if self.mounting and self._is_learning:
            self.mounting.learn(raw)
        elif self.mounting:
            self.mounting.end_walk()
        chances = self._posture.weigh(chances)
        positions = {sensor.position for sensor in self.heard}
        wrist_alone = positions == {"wrist"}
        if wrist_alone and self.mounting:
            since_moved_s = raw.time - self._stillness["wrist"].moved_at
            self.bed_rest.see(self._hop_s, since_moved_s, self.steady.undoubted, self.is_night)
            chances = self.bed_rest.weigh(chances, self.steady.activity)
            knows_vertical |= self.bed_rest.in_bed
        else:
            self.bed_rest.reset()
        if not knows_vertical and "chest" in positions and (posture := self._trunk_posture()):
            at_rest = sum(chances.pop(label, 0.0) for label in POSTURES)
            chances[posture], knows_vertical = at_rest, True
        verdict = self.steady.update(
            chances, knows_vertical=knows_vertical, wrist_alone=wrist_alone
        )
        return self._events(verdict, raw.time)

    def _trunk_posture(self) -> str | None:
        chest = self._stillness["chest"]
        return self.seated_trunk.see(self._hop_s, chest.mean, chest.spread, self.is_night)

    def _events(self, verdict: Verdict | None, time: float) -> list[Event]:
        if verdict is None:
            return []
        confidence = round(verdict.confidence, 2)
        return [ActivityChanged(self.wearer, time, verdict.activity, confidence, verdict.cause)]


def _shows_vertical(chances: dict[str, float], knows_vertical: bool) -> bool:
    if knows_vertical:
        return chances.get(WALKING, 0.0) >= _SURE
    # People lean on stairs, but a slightly wrong vertical is better than none.
    return sum(chances.get(label, 0.0) for label in STEPPING) >= _SURE
