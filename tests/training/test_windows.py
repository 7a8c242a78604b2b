import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engines.cpu import CpuEngine
from engines.layout import Layout, sensors_at
from gateway.motion.align import Aligner
from gateway.motion.samples import POSITIONS, Samples, extent
from gateway.recognition.pipeline import Pipeline
from gateway.recognition.wearer import Wearer
from tests.support.motion import thinned
from training.datasets.catalogue import Source
from training.datasets.trial import Dataset, Span, Trial
from training.fit.task import Task
from training.fit.windows import cut_windows

LATENESS_S = 0.6


def source_of(recording, spans, **options):
    dataset = Dataset("test", list, "", "", 25, 80, 25, **options)
    return Source(dataset, [Trial("trial", "1", recording, spans)])


def ragged_recording(random, sensors):
    """Each sensor with its own rate, jitter, start, and short and long gaps."""
    recording = {}
    for sensor in sensors:
        rate_hz = random.choice([12, 25, 52, 104, 208])
        steps = random.uniform(0.5, 1.5, 20 * rate_hz) / rate_hz
        steps[random.integers(len(steps), size=4)] = random.choice([0.1, 0.29, 0.31, 1, 9], 4)
        times = random.uniform(0, 2) + steps.cumsum()
        recording[sensor] = Samples(times, random.normal(0, 10, (len(times), 3)).astype("f4"))
    return recording


def packets(random, recording):
    """In order of arrival: cut anywhere, and each late by any amount that is allowed."""
    sent = []
    for sensor, (times, values) in recording.items():
        start, arrival = 0, 0.0
        while start < len(times):
            longest = times.searchsorted(times[start] + LATENESS_S) - start
            end = start + random.integers(1, longest + 1)
            arrival = max(arrival, random.uniform(times[end - 1], times[start] + LATENESS_S))
            sent.append((arrival, sensor, Samples(times[start:end], values[start:end])))
            start = end
    return sorted(sent, key=lambda packet: packet[0])


@given(st.integers(0, 2**32), st.sampled_from([(25, 80, 25), (50, 128, 64), (32, 32, 3)]))
def test_training_and_live_windows_are_equal_however_packets_are_cut(seed, shape):
    random, (rate_hz, samples, hop) = np.random.default_rng(seed), shape
    layout = Layout(sensors=sensors_at(POSITIONS), rate_hz=rate_hz, samples=samples, frame="sensor")
    recording = ragged_recording(random, layout.sensors[: random.integers(1, 7)])
    source = source_of(recording, [Span(-10, 100, "a")])
    training = cut_windows([source], Task(layout, ("a", "b"), hop, "native"))

    aligner, live = Aligner(layout, dict.fromkeys(recording, LATENESS_S), hop), []
    for arrival, sensor, packet in packets(random, recording):
        aligner.push(sensor, packet)
        live += aligner.windows(arrival)
    live += aligner.flush(extent(recording)[1])

    usable = [window for window in live if window.valid.mean(axis=1).max() >= 0.75]
    assert [window.time for window in usable] == training.end_times.tolist()
    np.testing.assert_array_equal([window.valid for window in usable], training.valid)
    np.testing.assert_array_equal([window.motion for window in usable], training.motion)


def test_the_engine_sees_the_upright_windows_that_training_saw(bundles, bundle, day):
    class Watching(CpuEngine):
        def infer(self, motion, valid):
            self.last = motion[-1]
            return super().infer(motion, valid)

    recording = thinned(day, end=30.5)
    source = source_of(recording, [Span(0, 15, "walking"), Span(24, 31, "sitting")])
    training = cut_windows(
        [source], Task(bundle.manifest.layout, ("walking", "sitting"), 25, "everyday")
    )
    wearer, engine = Wearer("a", dict.fromkeys(recording, 0.0), bundles), Watching(bundle)
    for sensor, samples in recording.items():
        wearer.push(sensor, samples)
    Pipeline([wearer], [engine, CpuEngine(bundles.falls)]).flush(30.5)
    # Training learns the vertical from labelled walking, and the daemon from recognised walking.
    np.testing.assert_allclose(engine.last[::2], training.motion[-1, ::2], atol=0.3)


def test_windows_across_a_boundary_and_pauses_in_walking_are_left_out(bundle, day):
    source = source_of(thinned(day), [Span(0, 21, "walking"), Span(24, 31, "sitting")])
    windows = cut_windows(
        [source], Task(bundle.manifest.layout, ("walking", "sitting"), 25, "everyday")
    )
    assert windows.end_times[windows.labels == 1].tolist() == [28, 29, 30, 31]
    assert 15 <= windows.end_times[windows.labels == 0].max() < 20
