import numpy as np
import pytest

from engines.layout import Layout, sensors_at
from gateway.motion.history import MotionHistory
from gateway.motion.window import Window

LAYOUT = Layout(sensors=sensors_at(["wrist"]), rate_hz=25, samples=250, frame="sensor")


def ramp(end, samples=50, offset=0):
    """Each sample holds the number of its grid point."""
    values = np.arange(end - samples, end, dtype=np.float32) + offset
    return Window(end / 25, np.tile(values, (2, 3, 1)), np.ones((2, samples), np.float32))


@pytest.mark.parametrize("phase", [0, 5, 20])
@pytest.mark.parametrize("ahead", [-30, 0, 7, 110])
def test_a_window_is_cut_at_any_sample_and_the_future_is_masked(phase, ahead):
    history, latest = MotionHistory(LAYOUT), 2000 + phase
    for end in range(phase, latest + 1, 25):
        history.add(ramp(end))
    window = history.window((latest + ahead) / 25, ramp(latest - 40))
    points = np.arange(latest + ahead - 250, latest + ahead)
    np.testing.assert_array_equal(window.valid[0], points < latest)
    np.testing.assert_array_equal(window.motion[1, 2], points * (points < latest))


def test_a_gap_shows_no_older_data_until_late_samples_fill_it():
    history = MotionHistory(LAYOUT)
    for end in (*range(0, 1900, 25), 2000):
        history.add(ramp(end))
    assert not history.window(80, ramp(1800)).valid[:, 125:225].any()
    for end in range(1900, 2001, 25):
        history.add(ramp(end))
    np.testing.assert_array_equal(history.window(80, ramp(1800)).motion, ramp(2000, 250).motion)


def test_the_known_part_takes_the_place_of_what_was_kept():
    history = MotionHistory(LAYOUT)
    for end in range(0, 2001, 25):
        history.add(ramp(end))
    changed = history.window(80, ramp(1900, offset=0.5)).motion[0, 0] % 1 > 0
    assert np.flatnonzero(changed).tolist() == list(range(100, 150))
