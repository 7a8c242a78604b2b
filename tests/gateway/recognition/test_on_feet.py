"""Only real walking or standing is getting up."""

import numpy as np
import pytest

from engines.cpu import CpuEngine
from gateway.replay.run import replay_with_care
from tests.support.motion import one_after_another, thinned


class MistakenAfter(CpuEngine):
    """From some window on, it is sure of one label whatever it is shown."""

    def __init__(self, bundle, windows, label):
        self._left, self._index = np.inf, bundle.manifest.labels.index(label)
        super().__init__(bundle)
        self._left = windows

    def infer(self, motion, valid):
        answer, self._left = super().infer(motion, valid), self._left - 1
        return answer if self._left > 0 else np.eye(answer.shape[1])[[self._index]]


@pytest.mark.parametrize("label", ["cycling", "running", "stairs_up", "walking", "standing"])
@pytest.mark.parametrize("struggles_s", [0, 30])
def test_someone_on_the_floor_has_not_got_up_whatever_the_model_calls_it(
    bundles, day, label, struggles_s, monkeypatch
):
    # So that the engine can count the windows.
    monkeypatch.setattr("gateway.recognition.lookahead._MOST_AHEAD", 0)
    lying = [thinned(day, start=46, end=56)] * 7
    recording = one_after_another(thinned(day, end=46), *lying, gap_s=0.02)
    for (_, kind), (times, values) in recording.items():
        if kind == "accelerometer":
            values += (2 * np.sin(9 * times) * (times > 52) * (times < 52 + struggles_s))[:, None]
    engines = [MistakenAfter(bundles.activity, 55, label), *map(CpuEngine, bundles[1:])]
    pieces = {sensor: [samples] for sensor, samples in recording.items()}
    events = [event for event, _ in replay_with_care(pieces, 0.0, bundles, engines)]
    assert label in [event.activity for event in events if event.event_type == "activity"][-2:]
    told = [event.event_type for event in events]
    assert ("still_down" in told, "got_up" in told) == (True, False)
