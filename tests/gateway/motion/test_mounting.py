import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from engines.layout import Layout, sensors_at
from gateway.motion.mounting import Mounting, rotation_to_upright
from gateway.motion.verticals import WINDOWS_TO_LEARN, WristVertical
from gateway.motion.window import Window

LAYOUT = Layout(sensors=sensors_at(["chest", "ankle"]), rate_hz=25, samples=50, frame="upright")


def window(chest, ankle=None):
    """Both sensors of a position read the same vector, so both must be turned alike."""
    rows = [chest, chest, ankle or (0, 0, 0), ankle or (0, 0, 0)]
    motion = 9.8 * np.repeat(np.array(rows, np.float32)[:, :, None], 50, axis=2)
    return Window(0.0, motion, motion.any(axis=1).astype(np.float32))


def walk(mounting, *directions, windows=WINDOWS_TO_LEARN):
    for _ in range(windows):
        mounting.learn(window(*directions))


@given(st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda v: np.linalg.norm(v) > 0.1))
@example((0.0, 0.0, -1.0))
def test_any_vertical_is_turned_up_by_a_proper_rotation(direction):
    vertical = np.divide(direction, np.linalg.norm(direction))
    rotation = rotation_to_upright(tuple(vertical))
    np.testing.assert_allclose(rotation @ vertical, (0, 0, 1), atol=1e-5)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-5)
    assert np.linalg.det(rotation) == pytest.approx(1, abs=1e-5)


def test_the_frame_is_provisional_until_enough_walking_is_seen():
    mounting = Mounting(LAYOUT)
    walk(mounting, (1, 0, 0), windows=WINDOWS_TO_LEARN - 1)
    lying, learned = mounting.upright(window((0, 1, 0)))
    assert not learned
    assert lying.motion[:2, 2, 0] == pytest.approx(9.8)
    walk(mounting, (1, 0, 0), windows=1)
    lying, learned = mounting.upright(window((0, 1, 0)))
    assert learned
    assert lying.motion[:2, 2, 0] == pytest.approx(0)


def test_a_sensor_that_joins_later_is_masked_until_it_has_walked():
    mounting = Mounting(LAYOUT)
    walk(mounting, (1, 0, 0))
    both = window((1, 0, 0), (0, 1, 0))
    assert mounting.upright(both)[0].covered() == [True, True, False, False]
    walk(mounting, (1, 0, 0), (0, 1, 0))
    assert mounting.upright(both)[0].motion[:, 2, 0] == pytest.approx(9.8)


def test_a_remounted_sensor_is_learned_again_but_an_odd_window_changes_nothing():
    mounting = Mounting(LAYOUT)
    for _ in range(10):
        walk(mounting, (1, 0, 0))
        walk(mounting, (0, 1, 0), windows=1)
    assert mounting.verticals == {"chest": (1, 0, 0)}
    walk(mounting, (-1, 0, 0))
    assert mounting.verticals == {"chest": (-1, 0, 0)}


def test_odd_windows_at_rest_do_not_add_up_but_a_first_vertical_may_come_in_bits():
    mounting = Mounting(LAYOUT)
    for direction in [(1, 0, 0)] * 2 + [(0, 1, 0)] * 10:
        walk(mounting, direction, windows=WINDOWS_TO_LEARN - 1)
        mounting.end_walk()
    assert mounting.verticals == {"chest": (1, 0, 0)}


HANGING, BENT, RAISED, OTHER_WAY = (1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0)


@pytest.mark.parametrize(
    ("walks", "vertical"),
    [
        ([(HANGING, 100), (BENT, 60), (RAISED, 60)], HANGING),
        ([(BENT, 20), (HANGING, 15), (RAISED, 10), (HANGING, 15)], HANGING),
        ([(HANGING, 5000), (BENT, 250)], BENT),
        ([(HANGING, 5000), (BENT, 100), (OTHER_WAY, 5), (BENT, 2)], OTHER_WAY),
    ],
)
def test_the_wrist_hangs_as_in_most_recent_walking_unless_the_band_is_turned_round(walks, vertical):
    wrist = WristVertical()
    for direction, windows in walks:
        for _ in range(windows):
            wrist.learn(direction)
    assert wrist.direction == pytest.approx(vertical)
