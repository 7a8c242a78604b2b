import sys
import time

import pytest

from gateway.core.events import iso_time, unix_time
from gateway.core.snapshot import SensorHealth
from tests.support.rigs import kinds, listed

COMMAND = "kinegate/wearer/a/command"
NO_STILL_DOWN = {"still_down_seconds": 3600}


def events(rig, heard, kind):
    """All of one kind so far. A marker shows that the subscriber has caught up."""
    marker = rig.happen("activity", activity="lying", confidence=1.0)
    rig.until(lambda: marker.id in "".join(heard.payloads("wearer/a/event")))
    return [e for e in heard.objects("wearer/a/event") if e["event_type"] == kind]


def test_a_fall_stays_open_through_a_restart_and_repeats_until_it_is_acknowledged(care, heard):
    first = care(care=NO_STILL_DOWN).settle()
    fall = first.fall()
    (alert,) = first.until(lambda: listed(heard))
    since = heard.objects("wearer/a/event")[0]["time"]
    assert alert == {"id": fall.id, "kind": "fall", "since": since, "cause": None}
    first.settle().sign_off()
    heard.publish("kinegate/wearer/a/alerts", "", retain=True)

    second = care(now=1010.0, care=NO_STILL_DOWN).settle().advance(250)
    assert [(e["alert"], e["open"]) for e in events(second, heard, "reminder")] == [
        (fall.id, 1)
    ] * 2
    assert listed(heard) == [alert]
    heard.publish(COMMAND, {"action": "acknowledge", "alert": fall.id, "by": "night shift"})
    second.until(lambda: listed(heard) == [])
    (closed,) = events(second.advance(500), heard, "alert_closed")
    assert (closed["alert"], closed["reason"], closed["by"]) == (
        fall.id,
        "acknowledged",
        "night shift",
    )
    assert len(events(second, heard, "reminder")) == 2
    assert kinds(heard).count("fall") == 1


def test_an_acknowledgement_closes_only_the_alert_that_it_names(care, heard):
    rig = care().settle()
    old, new = rig.fall(), rig.fall()
    rig.command(action="acknowledge", alert=old.id)
    assert "no open alert" in rig.command(action="acknowledge", alert=old.id)
    rig.settle().until(lambda: [alert["id"] for alert in listed(heard)] == [new.id])


@pytest.mark.parametrize(
    ("action", "after"), [("acknowledge", ["still_down"]), ("false_alarm", [])]
)
def test_only_marking_a_fall_as_false_cancels_still_down(care, heard, action, after):
    rig = care().settle()
    fall = rig.fall()
    rig.command(action=action, alert=fall.id)
    assert rig.advance(59).open() == []
    assert rig.advance(1).open() == after
    assert len(events(rig, heard, "still_down")) == len(after)


def test_retained_stale_and_malformed_commands_are_ignored(care, heard, caplog):
    first = care().settle()
    fall = first.fall()
    first.settle().sign_off()
    answer = {"action": "acknowledge", "alert": fall.id}
    heard.publish(COMMAND, answer, retain=True)
    rig = care().settle()
    for bad in (
        answer | {"time": iso_time(time.time() - 400)},
        answer | {"by": "x" * 5000},
        answer | {"time": "0001-01-01T00:00:00"},
        {"action": "acknowledge"},
        {"action": "mute", "minutes": 1e9},
        '{"action": "away", "minutes": NaN}',
        b"\xff\x00",
        "[" * 4000,
    ):
        heard.publish(COMMAND, bad)
    heard.publish(COMMAND, {"action": "test", "time": iso_time(time.time() - 200)})
    rig.until(lambda: "test" in rig.open())
    assert rig.open() == ["fall", "test"]
    status = rig.overview()["wearers"]["a"]["status"]
    assert (status["muted_until"], status["away_until"]) == (None, None)
    errors = [refusal["error"] for refusal in events(rig, heard, "command_refused")]
    assert len(errors) == 8
    assert "over 5 minutes old" in errors[0]
    assert "it was retained" in caplog.text
    assert rig.advance(601).open() == ["fall", "still_down"]


def test_a_flood_of_commands_is_cut_off_but_an_answer_gets_through(care):
    rig = care()
    fall = rig.fall()
    for _ in range(60):
        rig.command(action="back")
    assert "over 60 commands" in rig.command(action="test")
    rig.command(action="acknowledge", alert=fall.id)
    assert rig.open() == []


@pytest.mark.parametrize("action", ["mute", "away"])
def test_mute_and_away_hide_no_fall_and_expire_even_across_a_restart(care, heard, action):
    first = care().settle()
    first.command(action=action, minutes=30)
    first.sign_off()
    rig = care(now=1300.0, system=first.system, care=NO_STILL_DOWN).settle()
    until = rig.until(
        lambda: heard.objects("wearer/a/status")[-1][f"{action}_until".replace("mute", "muted")]
    )
    assert unix_time(until) == pytest.approx(1000 + 1800 + rig.clock.offset, abs=0.01)
    rig.see("a", cause="out_of_range")
    rig.happen("sitting_long", minutes=120)
    rig.fall()
    rig.advance(1490)
    assert rig.open() == ["fall"]
    assert {reminder["kind"] for reminder in events(rig, heard, "reminder")} == {"fall"}
    assert "sitting_long" not in kinds(heard)
    assert rig.advance(80).open() == ["fall", "not_monitored"]


def test_stillness_during_a_mute_is_told_when_the_mute_ends(care):
    rig = care()
    rig.command(action="mute", minutes=60)
    rig.see(motionless=True).happen("no_movement", minutes=90, posture="lying")
    assert rig.advance(10).open() == []
    rig.stop()
    rig = care(now=rig.now).see(motionless=True)
    rig.command(action="back")
    assert rig.advance(1).open() == ["no_movement"]
    rig.happen("activity", activity="sitting", confidence=0.9)
    assert rig.open() == ["no_movement"]
    rig.happen("activity", activity="walking", confidence=0.9)
    assert rig.open() == []


@pytest.mark.parametrize("cause", ["out_of_range", "flat_battery", "not_worn", "stalled"])
def test_not_being_monitored_is_an_alert_with_its_cause_that_ends_by_itself(care, heard, cause):
    rig = care().settle()
    rig.stalled = cause == "stalled"
    rig.see(cause=cause)
    rig.advance(61).until(lambda: listed(heard))
    assert [(a["kind"], a["cause"]) for a in listed(heard)] == [("not_monitored", cause)]
    rig.until(lambda: heard.objects("wearer/a/status")[-1]["cause"] == cause)
    rig.settle().sign_off()

    after = care(now=1100.0).settle().advance(6)
    assert after.open() == []
    assert [e["reason"] for e in events(after, heard, "alert_closed")] == ["resolved"]
    assert [k for k in kinds(heard) if "monitored" in k] == ["not_monitored", "monitored"]


def test_a_brief_loss_is_no_alert_but_glimpses_do_not_hide_a_long_one(care):
    rig = care()
    rig.see("a", cause="out_of_range")
    rig.advance(50).see("a", cause=None)
    assert rig.advance(50).open() == []
    for _ in range(4):
        rig.see("a", cause="out_of_range")
        rig.advance(18).see("a", cause=None)
        rig.advance(2)
    assert rig.open() == ["not_monitored"]


def test_a_low_battery_is_told_early_and_again_as_it_falls(care, heard):
    rig = care().settle()
    for percent in (21, 20, 21, 19, 20, 11, 10, 9, 5, 100, 18):
        rig.see(sensors=(SensorHealth("chest", battery_percent=percent),))
        rig.advance(300, step=100)
    assert [e["percent"] for e in events(rig, heard, "battery_low")] == [20, 10, 5, 18]


def test_a_jump_from_1970_raises_nothing_and_events_before_it_are_marked(care, heard):
    rig = care(system=(0.0, False)).settle()
    rig.command(action="away", minutes=10)
    rig.see("a", cause="out_of_range")
    (early,) = events(rig, heard, "activity")
    assert (early["time"][:4], early["clock_synced"]) == ("1970", False)
    rig.system = time.time() - rig.now, True
    assert rig.advance(300).open() == []
    assert "clock_synced" not in events(rig, heard, "activity")[-1]
    rig.sign_off()

    rebooted = care(now=1400.0, system=(0.0, False)).settle()
    late = events(rebooted, heard, "activity")[-1]
    assert unix_time(late["time"]) == pytest.approx(1400 + rig.clock.offset, abs=0.01)
    assert late["clock_synced"] is False


@pytest.mark.parametrize("broker_is", ["down", "frozen", "well"])
def test_an_alert_that_no_broker_takes_runs_the_local_command(care, broker, tmp_path, broker_is):
    sounded = tmp_path / "sounded; $(x)"
    siren = [sys.executable, "-c", "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"]
    rig = care(alarm={"command": [*siren, str(sounded)]}).settle().advance(10).settle()
    if broker_is == "down":
        broker.stop()
        rig.until(lambda: not rig.worker.health().broker)
    elif broker_is == "frozen":
        broker.freeze()
    rig.happen("activity", activity="lying", confidence=1.0)
    fall = rig.fall()
    if broker_is == "well":
        # Had the command run for the first fall, that would be the first line.
        rig.settle().advance(10).settle()
        broker.stop()
        rig.until(lambda: not rig.worker.health().broker)
        fall = rig.fall()
    rig.advance(5 * (broker_is == "frozen"))
    rig.until(lambda: sounded.exists() and sounded.read_text())
    (line,) = sounded.read_text().splitlines()
    assert fall.id in line
    rig.advance(190).until(lambda: '"reminder"' in sounded.read_text())
    broker.stop()
