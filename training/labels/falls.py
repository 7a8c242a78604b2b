"""Which impacts are falls. Publishers label the trial; its moment of impact is model-labelled."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from engines.layout import Float32, Layout
from gateway.motion.align import recorded_windows
from gateway.motion.impacts import AFTERMATH_S, Impact, ImpactFinder, excess
from gateway.motion.samples import Recording, extent
from gateway.motion.window import Window
from training.datasets.trial import Span, Trial

# A reported fall counts as found if it is dated this near the impact.
SAME_IMPACT_S = 3.0
_SEARCH_RATE_HZ = 50
_LEAST_TURN = 0.3
_TAG_SLACK_S = 1.0
_SAME_FALL_S = 1.5
_PART_OF_FALL_S = 4.0
_SAME_JOLT_S = 0.2


def fall_span(trial: Trial) -> Span | None:
    return next((span for span in trial.spans if span.label.startswith("fall")), None)


def impact_time(trial: Trial) -> float | None:
    """The sharpest jolt, favouring one across which the sensors turn: a runner jolts too."""
    if not (span := fall_span(trial)):
        return None
    times = np.arange(*extent(trial.recording), 1 / _SEARCH_RATE_HZ)
    strength = np.zeros(len(times))
    for sensor, (own_times, values) in trial.recording.items():
        if sensor.kind == "accelerometer":
            axes = np.array([np.interp(times, own_times, axis) for axis in values.T], np.float32)
            strength += excess(axes[None])[0] * (_LEAST_TURN + _turn_across(axes))
    first, last = trial.impact_between or (span.start - _TAG_SLACK_S, span.end + _TAG_SLACK_S)
    tagged = (times >= first) & (times <= last)
    return float(times[(uniform_filter1d(strength, 3) * tagged).argmax()])


def _turn_across(axes: Float32) -> Float32:
    """For each moment, how far the mean direction moves from the 2 s before it to the 2 s after."""
    means = uniform_filter1d(axes, 2 * _SEARCH_RATE_HZ, axis=1)
    means /= np.linalg.norm(means, axis=0) + 1e-6
    padded = np.pad(means, ((0, 0), (_SEARCH_RATE_HZ,) * 2), "edge")
    turn: Float32 = np.linalg.norm(
        padded[:, 2 * _SEARCH_RATE_HZ :] - padded[:, : len(means.T)], axis=0
    )
    return turn


def labelled_impacts(
    trial: Trial, recording: Recording, layout: Layout
) -> Iterator[tuple[Window, bool]]:
    """The windows that the daemon would ask about, and whether each is a fall."""
    fell_at = impact_time(trial)
    for impact in _impacts(recording, layout):
        apart = np.inf if fell_at is None else abs(impact.time - fell_at)
        if not _SAME_FALL_S < apart <= _PART_OF_FALL_S:
            yield impact.window, apart <= _SAME_FALL_S


def _impacts(recording: Recording, layout: Layout) -> Iterator[Impact]:
    """Those of all the sensors together, and those that each position would find alone."""
    finder = ImpactFinder(layout)
    worn = {sensor.position for sensor in recording}
    alone = [p for p in layout.positions if p in worn and len(worn) > 1]
    finders = [finder, *(ImpactFinder(layout, [position]) for position in alone)]
    for search in recorded_windows(recording, finder.search_layout, beyond_s=AFTERMATH_S):
        found: list[Impact] = []
        for impact in filter(None, (each.find(search) for each in finders)):
            if all(abs(impact.time - other.time) > _SAME_JOLT_S for other in found):
                found.append(impact)
        yield from found
