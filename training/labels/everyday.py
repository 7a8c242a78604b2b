"""The daemon's activities in each dataset: the publishers' labels, and model-labelled spans.

Model-labelled spans follow from a dataset's protocol. They are trained on, and never scored.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.signal import find_peaks

from engines.layout import Sensor
from gateway.core.labels import LYING, SITTING, SITTING_DOWN, STANDING, STANDING_UP
from gateway.motion.samples import Samples, extent
from training.datasets.trial import Dataset, Span, Trial
from training.labels.falls import impact_time
from training.labels.label_sets import LABEL_SETS, ON_FEET, SOME_STAIRS
from training.labels.ordinary_life import LONG_RECORDINGS, labelled_excerpts, steady_steps

# Busy hands and bending, under the posture that they are done in.
_POSTURE_DURING = {
    **dict.fromkeys(("typing", "writing", "drinking", "eating_a_sandwich"), SITTING),
    **dict.fromkeys(("eating_soup", "eating_chips", "eating_pasta"), SITTING),
    **dict.fromkeys(("brushing_teeth", "folding_clothes", "applauding"), STANDING),
    **dict.fromkeys(("raising_hands", "bending", "picking_up", "ironing"), STANDING),
}
_ONE_OF = {
    **dict.fromkeys(("shuffling", "not_frozen", "frozen", "sweeping", "playing_catch"), ON_FEET),
    **dict.fromkeys(("opening_a_door", "moving_in_lift", "dribbling"), ON_FEET),
    "stairs": SOME_STAIRS,
}
# No set of older or frail people has a sensor on the chest.
_STAND_INS = {"lower_back": "chest", "waist": "chest"}
_HALF_TRANSITION_S = 2.3
# The fall counts as the lying that it ends in. A model that never saw one takes it for stairs.
_STAY_DOWN, _FALLING_S = ("umafall", "up-fall"), 2.2
_LEAN_SMOOTHED_OVER_S = 0.45

# FallAllD centres each record on its event, at 10 s.
_EVENT = (10 - _HALF_TRANSITION_S, 10 + _HALF_TRANSITION_S)
_FALLALLD = {
    "movement_13": [Span(*_EVENT, SITTING_DOWN), Span(12.5, 20, SITTING)],
    "movement_14": [Span(0, 7.5, SITTING), Span(*_EVENT, STANDING_UP)],
    "movement_16": [Span(14, 20, LYING)],
    "movement_17": [Span(0, 7, LYING), Span(14, 20, LYING)],
    "movement_18": [Span(0, 4, LYING)],
    "movement_19": [Span(0, 7.5, STANDING)],
    "movement_21": [Span(12.5, 20, STANDING)],
    "movement_28": [Span(8, 13, STANDING)],
    "movement_43": [Span(0, 7.5, STANDING)],
    "movement_44": [Span(13, 20, STANDING)],
    # In these falls the person stays lying. Few are taken, or they would be most of all lying.
    **{f"fall_{code}": [Span(14, 18, LYING)] for code in (*range(101, 110, 2), *range(129, 135))},
}


def with_stand_ins(trial: Trial) -> Trial:
    """The trial with a unit on the lower back or the waist taken for one on the chest."""
    recording = {
        sensor._replace(position=_STAND_INS.get(sensor.position, sensor.position)): samples
        for sensor, samples in trial.recording.items()
    }
    return replace(trial, recording=recording)


def everyday_trial(dataset: Dataset, trial: Trial) -> Trial:
    """What the activity model is trained on, of one trial."""
    if dataset.name in LONG_RECORDINGS:
        return labelled_excerpts(dataset.name, trial)
    return _unpadded(trial) if dataset.name == "dsads" else with_stand_ins(trial)


def _unpadded(trial: Trial) -> Trial:
    """DSADS fills up short segments with zeros, mostly on stairs, and a model would learn that."""
    real = trial.recording[Sensor("chest", "accelerometer")].values.any(axis=1)
    recording = {
        s: Samples(own.times[real], own.values[real]) for s, own in trial.recording.items()
    }
    return replace(trial, recording=recording)


def everyday_spans(dataset: Dataset, trial: Trial) -> list[Span]:
    """Where spans overlap, the later one counts."""
    spans = []
    for span in trial.spans:
        label = dataset.activity(span.label) or (_POSTURE_DURING | _ONE_OF).get(span.label)
        if label or span.label in LABEL_SETS:
            spans.append(span._replace(label=label or span.label))
        elif dataset.name == "fallalld":
            spans += _FALLALLD.get(span.label, ())
        elif span.label == "sitting_down_and_rising":
            spans += _sitting_down_and_rising(trial)
    if dataset.name in _STAY_DOWN and (impact := impact_time(trial)) is not None:
        spans.append(Span(impact - _FALLING_S, extent(trial.recording)[1], LYING))
    if dataset.name == "daphnet":
        spans += steady_steps(trial.recording[Sensor("ankle", "accelerometer")])
    return spans


def _sitting_down_and_rising(trial: Trial) -> Iterator[Span]:
    """Finds both moments as peaks of the forward lean of the chest."""
    if not (chest := trial.recording.get(Sensor("chest", "accelerometer"))):
        return
    directions = chest.values / (np.linalg.norm(chest.values, axis=1, keepdims=True) + 1e-6)
    bow = np.degrees(np.arccos((directions @ directions[-10:].mean(0)).clip(-1, 1)))
    width = max(1, round(_LEAN_SMOOTHED_OVER_S / np.diff(chest.times).mean()))
    peaks, _ = find_peaks(np.convolve(bow, np.ones(width) / width, "same"), prominence=15)
    if len(peaks) == 2:
        down, up = chest.times[peaks].tolist()
        yield Span(down - _HALF_TRANSITION_S, min(down + _HALF_TRANSITION_S, up - 1), SITTING_DOWN)
        yield Span(max(up - _HALF_TRANSITION_S, down + 1), up + _HALF_TRANSITION_S, STANDING_UP)
        yield Span(up + _HALF_TRANSITION_S, extent(trial.recording)[1], STANDING)
