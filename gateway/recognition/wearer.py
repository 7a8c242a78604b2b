"""Everything the pipeline remembers about one wearer."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from engines.bundle import Manifest
from engines.errors import KinegateError
from engines.layout import Sensor
from gateway.events import Event
from gateway.motion.align import Aligner, Window
from gateway.motion.mounting import Mounting
from gateway.recognition.labels import STEPPING, WALKING
from gateway.recognition.smoothing import SteadyActivity, Verdict

_SURE_OF_WALKING = 0.5
_SURE_OF_STEPPING = 0.8


class Question(NamedTuple):
    """A window on its way to the engine."""

    raw: Window
    framed: Window
    knows_vertical: bool


class Wearer:
    """`lateness_s` names the sensors worn, and how late the samples of each may come."""

    def __init__(self, name: str, lateness_s: Mapping[Sensor, float], manifest: Manifest) -> None:
        self.name = name
        self._manifest = manifest
        if not self._suffices(lateness_s):
            raise KinegateError(_unsuitable(name, lateness_s, manifest))
        self.aligner = Aligner(manifest.layout, lateness_s)
        self.mounting = Mounting(manifest.layout) if manifest.layout.frame == "upright" else None
        self._steady = SteadyActivity(manifest.labels)
        self.heard: list[Sensor] = []
        self.monitored = False

    def ask(self, window: Window) -> Question | None:
        """What to ask the engine, or nothing if the window holds too little data."""
        sensors = zip(self._manifest.layout.sensors, window.covered(), strict=True)
        self.heard = [sensor for sensor, covered in sensors if covered]
        self.monitored = self._suffices(self.heard)
        if not self.monitored:
            return None
        if self.mounting is None:
            return Question(window, window, knows_vertical=True)
        return Question(window, *self.mounting.upright(window))

    def answer(self, question: Question, probabilities: list[float]) -> list[Event]:
        if self.mounting and self._shows_vertical(question, probabilities):
            self.mounting.learn(question.raw)
        verdict = self._steady.update(probabilities, knows_vertical=question.knows_vertical)
        return self._events(verdict, question.raw.time)

    def lose_data(self, time: float) -> list[Event]:
        return self._events(self._steady.lose_data(), time)

    def _suffices(self, sensors: Collection[Sensor]) -> bool:
        read = self._manifest.layout.sensors
        if self._manifest.any_subset:
            return any(sensor.kind == "accelerometer" and sensor in sensors for sensor in read)
        return all(sensor in sensors for sensor in read)

    def _shows_vertical(self, question: Question, probabilities: list[float]) -> bool:
        chance = dict(zip(self._manifest.labels, probabilities, strict=True))
        if question.knows_vertical:
            return chance.get(WALKING, 0.0) >= _SURE_OF_WALKING
        # People lean on stairs, but a slightly wrong vertical is better than none.
        return sum(chance.get(label, 0.0) for label in STEPPING) >= _SURE_OF_STEPPING

    def _events(self, verdict: Verdict | None, time: float) -> list[Event]:
        if verdict is None:
            return []
        details = {"activity": verdict.activity, "confidence": round(verdict.confidence, 2)}
        cause = {"cause": verdict.cause} if verdict.cause else {}
        return [Event(self.name, "activity", time, details | cause)]


def _unsuitable(name: str, worn: Collection[Sensor], manifest: Manifest) -> str:
    missing = [sensor for sensor in manifest.layout.sensors if sensor not in worn]
    if manifest.any_subset:
        missing = [sensor for sensor in missing if sensor.kind == "accelerometer"]
    needs = (" or " if manifest.any_subset else ", ").join(" ".join(sensor) for sensor in missing)
    return (
        f"the {manifest.network} model needs sensors that {name!r} does not have: {needs}. "
        "Add them, or use a model trained for the positions that are worn."
    )
