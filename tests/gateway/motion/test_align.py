import numpy as np
import pytest

from engines.layout import Layout, Sensor
from gateway.motion.align import Aligner, recorded_windows
from gateway.motion.samples import Samples

WRIST, CHEST = Sensor("wrist", "accelerometer"), Sensor("chest", "accelerometer")
LAYOUT = Layout(sensors=(WRIST, CHEST), rate_hz=25, samples=50, frame="sensor")


def wave(times, hz=1.0):
    values = 9 + np.outer(np.sin(2 * np.pi * hz * times), (1, 2, 3))
    return Samples(times, values.astype(np.float32))


def window_at(time, recording):
    return next(w for w in recorded_windows(recording, LAYOUT) if w.time == time)


def grid_times(window):
    return window.time - np.arange(50, 0, -1) / 25


@pytest.mark.parametrize("rate_hz", [12, 25, 52, 208])
def test_every_rate_lands_on_the_same_grid(rate_hz):
    window = window_at(5, {WRIST: wave(np.arange(0.013, 9, 1 / rate_hz))})
    np.testing.assert_allclose(window.motion[0], wave(grid_times(window)).values.T, atol=0.1)
    np.testing.assert_allclose(window.valid[0], 1, atol=1e-6)
    assert not window.valid[1].any()
    assert not window.motion[1].any()


@pytest.mark.parametrize("hz", [22, 49, 76])
def test_vibration_above_the_grid_rate_does_not_fold_into_a_gait(hz):
    window = window_at(5, {WRIST: wave(np.arange(0, 9, 1 / 208), hz)})
    assert np.abs(window.motion[0] - 9).max() < 0.03


def test_short_gaps_are_bridged_and_long_ones_masked_without_sagging():
    times = np.arange(0, 9, 0.02)
    kept = times[((times < 3.2) | (times > 3.4)) & ((times < 4.03) | (times > 4.57))]
    window = window_at(5, {WRIST: wave(kept, hz=0)})
    in_long_gap = (grid_times(window) > 4.02) & (grid_times(window) < 4.58)
    np.testing.assert_array_equal(window.valid[0] == 0, in_long_gap)
    np.testing.assert_allclose(window.motion[0, 0], np.where(in_long_gap, 0, 9), atol=1e-4)


def test_a_slow_sensor_is_waited_for_only_as_long_as_it_may_be_late():
    aligner = Aligner(LAYOUT, {WRIST: 0.1, CHEST: 2.5})
    aligner.push(WRIST, wave(np.arange(0, 6, 0.02)))
    aligner.push(CHEST, wave(np.arange(0, 2.5, 0.02)))
    assert [window.time for window in aligner.windows(5.0)] == [1, 2]
    (third,) = aligner.windows(6.0)
    assert third.valid[0].all()
    assert third.valid[1].mean() == pytest.approx(0.75, abs=0.03)


def test_a_sensor_whose_link_is_down_holds_up_no_window():
    aligner = Aligner(LAYOUT, {WRIST: 0.5, CHEST: 0.0})
    aligner.push(WRIST, wave(np.arange(0, 5.2, 0.02)))
    aligner.push(CHEST, wave(np.arange(0, 2.5, 0.02)))
    assert [window.time for window in aligner.windows(5.25)][-1] == 5


def test_impossible_and_repeated_samples_are_left_out():
    clean = wave(np.arange(0, 9, 0.02), hz=0)
    times, values = np.repeat(clean.times, 2), np.repeat(clean.values, 2, axis=0)
    values[1::2] = 500
    values[400:402], values[410:412, 1], values[420:422] = np.nan, np.inf, 3e38
    window = window_at(5, {WRIST: Samples(times, values)})
    np.testing.assert_allclose(window.motion[0], 9, atol=1e-4)


def test_years_of_silence_cost_one_empty_window():
    times = np.arange(0, 3.11, 0.02)
    windows = list(recorded_windows({WRIST: wave(np.r_[times, times + 1e8])}, LAYOUT))
    assert [w.time % 1e8 for w in windows] == [1, 2, 3, 4, 5, 6, 1, 2, 3]
    assert [w.time for w in windows if not w.valid.any()] == [6]


@pytest.mark.parametrize("phase", [0.2, 0.8])
def test_a_phase_moves_where_windows_end_and_not_what_they_hold(phase):
    samples = wave(np.arange(0.013, 9, 1 / 52))
    aligner, windows = Aligner(LAYOUT, {WRIST: 0.0}, phase=phase), []
    for start in np.arange(0, 9, 0.3):
        aligner.push(WRIST, samples.between(start, start + 0.3))
        windows += aligner.windows(start + 0.3)
    assert [w.time for w in windows[:8]] == pytest.approx(np.arange(8) + phase)
    shared = 50 - round(25 * phase)
    expected = window_at(5, {WRIST: samples}).motion[:, :, -shared:]
    np.testing.assert_allclose(windows[5].motion[:, :, :shared], expected, atol=1e-5)


@pytest.mark.parametrize("stall_s", [1.2, 2.5, 6])
@pytest.mark.parametrize("stalled", [[WRIST], [WRIST, CHEST]], ids=["one", "all"])
def test_windows_that_lacked_late_samples_are_given_again_whole(stall_s, stalled):
    samples = wave(np.arange(0.013, 20, 1 / 52))
    aligner, latest = Aligner(LAYOUT, {WRIST: 0.1, CHEST: 0.1}), {}
    pushed = dict.fromkeys((WRIST, CHEST), 0.0)
    for now in np.arange(0, 20, 0.25):
        for sensor in pushed:
            if not (sensor in stalled and 5.3 < now < 5.3 + stall_s):
                aligner.push(sensor, samples.between(pushed[sensor], now))
                pushed[sensor] = now
        latest |= {window.time: window for window in aligner.windows(now)}
    for time in range(1, 19):
        expected = window_at(time, {WRIST: samples, CHEST: samples})
        np.testing.assert_allclose(latest[time].motion, expected.motion, atol=1e-5)
