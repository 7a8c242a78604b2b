from dataclasses import replace

import numpy as np
import pytest

from engines.cpu import CpuEngine
from engines.errors import KinegateError
from engines.layout import sensors_at
from gateway.motion.samples import POSITIONS
from gateway.recognition.pipeline import Pipeline
from gateway.recognition.wearer import Wearer
from tests.support.motion import one_after_another, random_rotation, thinned, turned


@pytest.fixture(scope="module")
def story(events_of):
    return lambda recording: told(events_of(recording))


def told(events):
    changes = (event for event in events if event.event_type == "activity")
    return [(e.time, e.cause or e.activity) for e in changes]


def test_how_the_sensors_are_strapped_on_makes_no_difference(day, story):
    random = np.random.default_rng(0)
    assert story(turned(day, {p: random_rotation(random) for p in POSITIONS})) == story(day)


def test_postures_are_unknown_until_the_wearer_has_walked(day, story):
    assert [what for _, what in story(thinned(day, start=45, end=56))] == ["vertical_unknown"]


def test_a_long_gap_resets_the_posture_but_not_the_vertical(day, story):
    walking, lying = thinned(day, end=14), thinned(day, start=45, end=56)
    found = story(one_after_another(walking, lying, gap_s=86_400))
    assert [what for _, what in found] == ["walking", "no_data", "lying"]


def test_a_sensor_put_back_upside_down_is_learned_again(day, story):
    upside_down = turned(day, dict.fromkeys(POSITIONS, np.diag(np.float32([1, -1, -1]))))
    found = story(one_after_another(day, upside_down, gap_s=40))
    expected = [what for time, what in story(day) if 15 < time < 57]
    assert [what for time, what in found if 115 < time < 157] == expected


def test_wearers_share_one_batch_and_do_not_disturb_each_other(bundles, day, story):
    batches = []

    class Counting(CpuEngine):
        def infer(self, motion, valid):
            batches.append(len(motion))
            return super().infer(motion, valid)

    chest = {s: samples for s, samples in thinned(day, start=30).items() if s.position == "chest"}
    recordings = {"a": day, "b": chest}
    wearers = [Wearer(n, dict.fromkeys(r, 0.0), bundles) for n, r in recordings.items()]
    engine = Counting(bundles.activity)
    batches.clear()
    for wearer in wearers:
        for sensor, samples in recordings[wearer.name].items():
            wearer.push(sensor, samples)
    events = Pipeline(wearers, [engine, CpuEngine(bundles.falls)]).flush(60)
    assert batches.count(2) >= 25
    for name, recording in recordings.items():
        assert told(event for event in events if event.wearer == name) == story(recording)


def test_a_model_that_needs_a_sensor_the_wearer_lacks_is_refused(bundles, bundle):
    manifest = bundle.manifest.model_copy(update={"any_subset": False})
    strict = bundles._replace(activity=replace(bundle, manifest=manifest))
    with pytest.raises(KinegateError, match="'a' does not have: ankle accelerometer, ankle gyro"):
        Wearer("a", dict.fromkeys(sensors_at(["wrist", "chest"]), 0.0), strict)
