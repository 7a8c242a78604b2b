import numpy as np
import pytest

from engines.cpu import CpuEngine
from gateway.motion.samples import POSITIONS
from gateway.recognition.pipeline import Pipeline
from gateway.recognition.wearer import Wearer
from tests.support.motion import one_after_another, thinned, turned


class OneByOne(CpuEngine):
    """The size of a batch can change the last digit of an answer."""

    runs = 0

    def infer(self, motion, valid):
        self.runs += 1
        alone = (
            CpuEngine.infer(self, m[None], v[None]) for m, v in zip(motion, valid, strict=True)
        )
        return np.concatenate(list(alone))


def answers(recording, bundles, block_s):
    wearer, engine = Wearer("a", dict.fromkeys(recording, 0.0), bundles), OneByOne(bundles.activity)
    pipeline, seen = Pipeline([wearer], [engine, CpuEngine(bundles.falls)]), []
    activity, engine.runs = wearer.activity, 0
    wearer.observers.append(
        lambda w: seen.append((w.time, activity.steady.on_foot, activity.mounting.verticals)) or []
    )
    for start in range(0, 120, block_s):
        for sensor, samples in recording.items():
            wearer.push(sensor, samples.between(start, start + block_s))
        pipeline.advance(start + block_s)
    return seen, engine.runs


@pytest.mark.parametrize("worn", [POSITIONS, ["wrist"]])
def test_windows_run_ahead_get_the_answers_that_they_get_live_in_far_fewer_runs(bundles, day, worn):
    upside_down = turned(day, dict.fromkeys(POSITIONS, np.diag(np.float32([1, -1, -1]))))
    both = one_after_another(thinned(day, start=10), upside_down, gap_s=5)
    recording = {sensor: samples for sensor, samples in both.items() if sensor.position in worn}
    (live, live_runs), (at_once, runs) = (answers(recording, bundles, s) for s in (1, 120))
    assert at_once == live
    assert runs < live_runs / 2
