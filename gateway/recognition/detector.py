"""What the pipeline needs from a detector, which is anything that runs a model on windows."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol

from engines.bundle import Manifest
from engines.errors import KinegateError
from engines.layout import Layout, Sensor
from gateway.core.events import Event
from gateway.motion.window import Window


class InferenceRequest(NamedTuple):
    """A window on its way to an engine, and what to do with the probabilities."""

    window: Window
    answer: Callable[[list[float]], list[Event]]


class Detector(Protocol):
    # Of the windows that it is to be shown.
    layout: Layout

    def see(self, window: Window) -> Sequence[InferenceRequest | Event]: ...


def has_needed_sensors(sensors: Collection[Sensor], manifest: Manifest) -> bool:
    read = manifest.layout.sensors
    if manifest.any_subset:
        return any(sensor.kind == "accelerometer" and sensor in read for sensor in sensors)
    return all(sensor in sensors for sensor in read)


def require_sensors(wearer: str, worn: Collection[Sensor], manifest: Manifest) -> None:
    if has_needed_sensors(worn, manifest):
        return
    missing = [sensor for sensor in manifest.layout.sensors if sensor not in worn]
    if manifest.any_subset:
        missing = [sensor for sensor in missing if sensor.kind == "accelerometer"]
    needs = (" or " if manifest.any_subset else ", ").join(" ".join(sensor) for sensor in missing)
    raise KinegateError(
        f"the {manifest.network} model needs sensors that {wearer!r} does not have: {needs}. "
        "Add them, or use a model trained for the positions that are worn."
    )
