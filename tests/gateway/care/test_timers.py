"""Time that is not monitored, or spent motionless, adds up over gaps and restarts."""

import numpy as np
import pytest

from engines.layout import Sensor
from gateway.care.state import CareSubscriber
from gateway.core.snapshot import PipelineUpdate
from gateway.motion.samples import Samples
from tests.support.motion import worn
from tests.support.rigs import kinds


def come_and_go(rig, seen_s, lost_s, total_s):
    for _ in range(total_s // (seen_s + lost_s)):
        rig.see(cause=None).advance(seen_s).see(cause="no_data").advance(lost_s)
    return rig


@pytest.mark.parametrize(
    ("seen_s", "lost_s", "alerts"),
    [(9, 55, 1), (30, 20, 1), (9, 70, 2), (120, 20, 0), (600, 55, 0)],
)
def test_a_link_that_comes_and_goes_is_one_alert_if_too_much_is_missed(
    care, heard, seen_s, lost_s, alerts
):
    rig = come_and_go(care().settle(), seen_s, lost_s, 3600)
    assert rig.open() == ["not_monitored"] * bool(alerts)
    assert rig.see(cause=None).advance(65).open() == []
    rig.command(action="test")
    rig.until(lambda: "test" in kinds(heard))
    assert kinds(heard).count("not_monitored") == alerts


def test_short_gaps_are_reported_within_minutes_and_named(care):
    (alert,) = come_and_go(care(), 9, 55, 300).alerts()
    assert alert["cause"] == "intermittent"


def test_restarts_do_not_put_off_not_monitored(care):
    first = care(cause="out_of_range").advance(45)
    assert first.open() == []
    first.stop()
    assert care(now=first.now + 3, cause="out_of_range").advance(25).open() == ["not_monitored"]


def test_a_start_after_an_answered_outage_gets_its_full_grace(care):
    first = care(cause="out_of_range").advance(90)
    first.command(action="acknowledge", alert=first.alerts()[0]["id"])
    first.stop()
    assert care(now=first.now + 3, cause="no_data").advance(50).open() == []


def breathing(tilt_degrees):
    times = np.arange(43 * 50) / 50
    tilt = np.radians(tilt_degrees + 0.5 * np.sin(2 * np.pi * times / 4.3))
    noise = np.random.default_rng(0).normal(0, 0.03, (len(times), 3))
    values = 9.81 * np.stack([np.sin(tilt), 0 * tilt, np.cos(tilt)], axis=1) + noise
    chest = {Sensor("chest", "accelerometer"): Samples(times, values.astype(np.float32))}
    return {"a": worn(chest, ["chest"], repeat=True, makes=["h10"])}


@pytest.mark.parametrize("stop", ["sign_off", "stop"])
@pytest.mark.parametrize(("tilt_after", "alerts"), [(0, ["no_movement"]), (40, [])])
def test_stillness_is_counted_across_a_restart_unless_the_wearer_moved(
    home, stop, tilt_after, alerts
):
    limits = {"no_movement_minutes": 5, "night_no_movement_minutes": 5}
    first = home(breathing(0), care=limits).advance(260)
    assert first.open() == []
    getattr(first, stop)()
    assert home(breathing(tilt_after), now=first.now + 5, care=limits).advance(75).open() == alerts


def test_a_wearer_is_ticked_once_a_second_with_their_snapshots_or_without(care):
    rig, ticks = care(["a", "b"]).advance(1), []
    rig.stalled, start = True, rig.now
    subscriber = CareSubscriber()
    subscriber.on_state = lambda state: ticks.append((state.name, rig.now - start))
    rig.worker.care.subscribers.append(subscriber)
    for second in range(4):
        rig.advance(0.25)
        if second < 2:
            rig.worker.report(PipelineUpdate(snapshots=[rig.snapshots["a"]]))
            rig.worker.step(0)
        rig.advance(0.75)
    assert [time for name, time in ticks if name == "a"] == [0.25, 1.25, 3, 4]
    assert [time for name, time in ticks if name == "b"] == [1, 2, 3, 4]
