"""`kinegate run` as its own process, between a fake BlueZ and a real Mosquitto."""

import signal
import time
from dataclasses import replace
from datetime import datetime, timezone

import pytest

from tests.support.commands import activities, config_text, refusal, run
from tests.support.motion import one_after_another, thinned, worn
from tests.support.servers import free_port, wait_until
from training.datasets.catalogue import open_source
from training.datasets.trial import Trial, join_trials


def seconds_from_now(text):
    moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    return (moment - datetime.now(timezone.utc)).total_seconds()


def last_status(subscriber, wearer):
    return next(reversed(subscriber.objects(f"wearer/{wearer}/status")), {})


def test_an_unseen_up_fall_person_walks_stands_and_lies(
    dataset_folder, bundle, broker, subscribe, bluez, daemon
):
    (seen,) = (data.people for data in bundle.manifest.training_data if data.name == "up-fall")
    assert "up-fall/1" in seen
    assert "up-fall/8" not in seen
    trials = {t.name: t for t in open_source(f"up-fall={dataset_folder('up-fall')}").trials}
    excerpts = [
        Trial(
            name, "8", {s: v.between(5, 5 + length) for s, v in trials[name].recording.items()}, []
        )
        for activity, length in ((6, 18), (7, 10), (11, 12))
        for name in [f"Subject8Activity{activity}Trial1"]
    ]
    peripherals = worn(join_trials(excerpts, gap_s=0.05)[0])
    bluez(peripherals)
    subscriber = subscribe()

    daemon(config_text(broker.port, {"room-12": peripherals}))

    wait_until(lambda: subscriber.latest("wearer/room-12/activity") == "lying", timeout=70)
    events = subscriber.objects("wearer/room-12/event")
    assert activities(events) == ["walking", "standing", "lying"]
    assert len({event["id"] for event in events}) == len(events)
    assert -10 < seconds_from_now(events[-1]["time"]) < 0
    assert "simulated" not in events[-1]


def test_a_fall_reaches_a_subscriber_though_every_link_dies_after_it(
    day, broker, subscribe, bluez, daemon
):
    wearers = {
        name: worn(one_after_another(thinned(day, 1, 37, end), gap_s=0), wearer=n)
        for n, (name, end) in enumerate((("judged", 44.5), ("cut-off", 43.1)))
    }
    fake, subscriber = bluez([p for own in wearers.values() for p in own]), subscribe()
    daemon(config_text(broker.port, wearers))

    def alarms(name):
        events = subscriber.objects(f"wearer/{name}/event")
        return [
            event for event in events if event["event_type"] not in ("activity", "walk", "reminder")
        ]

    (fall,) = wait_until(lambda: alarms("judged"))
    impact = fake.origin + 42.7 - 37
    assert fall["event_type"] == "fall"
    assert seconds_from_now(fall["time"]) == pytest.approx(impact - time.monotonic(), abs=0.3)
    assert [e["event_type"] for e in wait_until(lambda: alarms("cut-off"))] == [
        "impact_then_silence"
    ]


def test_three_makes_on_one_wearer_with_the_health_of_each(
    day, broker, subscribe, bluez, daemon, tmp_path
):
    peripherals = worn(day, makes=("witmotion", "h10", "dot"))
    peripherals[2].link = replace(peripherals[2].link, lost=0.1)
    bluez(peripherals)
    subscriber = subscribe()
    daemon(config_text(broker.port, {"a": peripherals}))

    wait_until(lambda: subscriber.latest("wearer/a/activity") == "walking")
    assert "in use by another kinegate" in refusal(
        run("run", "--config", tmp_path / "kinegate.toml")
    )
    wait_until(lambda: subscriber.latest("wearer/a/activity") == "standing", timeout=30)
    seen = len(subscriber.objects("wearer/a/sensors"))
    health = wait_until(lambda: subscriber.objects("wearer/a/sensors")[seen:], timeout=30)[-1]
    assert last_status(subscriber, "a")["positions"] == ["wrist", "chest", "ankle"]
    assert [s["rate_hz"] for s in health.values()] == pytest.approx([50, 50, 54.5], abs=2.5)
    assert [s["loss"] for s in health.values()] == pytest.approx([0, 0, 0.1], abs=0.05)
    for sensor in health.values():
        assert (sensor["state"], sensor["signal_dbm"], sensor["battery_percent"]) == (
            "streaming",
            -60,
            75,
        )
        assert -5 < seconds_from_now(sensor["last_heard"]) <= 0


def test_wearers_are_told_apart_and_a_stop_leaves_nobody_looking_watched(
    day, broker, subscribe, bluez, daemon
):
    wearers = {"a": worn(day), "b": worn(day, ["chest"], 1), "c": worn(day, ["wrist"], 2)}
    wearers["c"][0].in_range = False
    fake = bluez([p for own in wearers.values() for p in own])
    subscriber = subscribe()
    process = daemon(config_text(broker.port, wearers)).process

    for name in "ab":
        wait_until(lambda n=name: subscriber.latest(f"wearer/{n}/activity") == "walking")
    wait_until(lambda: last_status(subscriber, "a")["positions"] == ["wrist", "chest", "ankle"])
    assert last_status(subscriber, "b")["positions"] == ["chest"]
    absent = last_status(subscriber, "c")
    assert (absent["monitored"], absent["gateway"]) == (False, "hall")
    assert 30 < seconds_from_now(absent["valid_until"]) <= 60
    assert subscriber.latest("gateway/hall/status") == "online"
    assert fake.most_connects_at_once == 1

    process.terminate()

    assert process.wait(15) == 0
    retained = subscribe().retained()
    assert retained["kinegate/gateway/hall/status"] == "offline"
    assert retained["kinegate/wearer/a/activity"] == "unknown"
    assert '"cause": "stopped"' in retained["kinegate/wearer/a/status"]
    assert not any(topic.endswith("/event") for topic in retained)
    assert not any(p.connected for p in fake.peripherals)
    assert wearers["b"][0].commands[-1] == bytes.fromhex("0263")


def test_a_lost_sensor_shows_and_a_killed_daemon_leaves_its_will(
    day, broker, subscribe, bluez, daemon
):
    (chest,) = worn(day, ["chest"])
    fake, subscriber = bluez([chest]), subscribe()
    running = daemon(config_text(broker.port, {"a": [chest]}))
    wait_until(lambda: subscriber.latest("wearer/a/activity") == "walking")

    chest.in_range = False
    fake.drop(chest)
    wait_until(lambda: last_status(subscriber, "a")["cause"] == "no_data")
    assert subscriber.latest("wearer/a/activity") == "unknown"
    wait_until(lambda: subscriber.objects("wearer/a/event")[-1].get("cause") == "no_data")
    chest.in_range = True
    wait_until(lambda: last_status(subscriber, "a")["monitored"])

    running.process.send_signal(signal.SIGKILL)
    wait_until(lambda: subscriber.latest("gateway/hall/status") == "offline")

    # BlueZ keeps the dead daemon's link, so the sensor does not advertise to the next one.
    assert chest.connected
    daemon(config_text(broker.port, {"a": [chest]}))
    wait_until(lambda: chest.connections == 3)
    wait_until(lambda: last_status(subscriber, "a")["monitored"])
    fake.unplug("hci0")
    wait_until(lambda: last_status(subscriber, "a")["cause"] == "no_bluetooth")


def test_with_the_broker_down_it_starts_says_so_and_keeps_trying(
    day, stopped_broker, subscribe, bluez, daemon
):
    peripherals = worn(day, ["chest"], repeat=True)
    bluez(peripherals)
    running = daemon(config_text(stopped_broker.port, {"a": peripherals}))
    wait_until(lambda: f"cannot reach broker 127.0.0.1:{stopped_broker.port}" in running.log)
    assert "Connection refused" in running.log
    wait_until(lambda: peripherals[0].connected)

    stopped_broker.start()

    subscriber = subscribe()
    wait_until(lambda: last_status(subscriber, "a").get("monitored"))
    assert subscriber.latest("gateway/hall/status") == "online"


@pytest.mark.parametrize(
    "fault", ["no bus", "no bluetoothd", "no adapter", "powered off", "another adapter"]
)
def test_without_bluetooth_it_runs_says_why_and_delivers_a_stored_fall(
    fault, day, care, stopped_broker, subscribe, daemon, request
):
    if fault != "no bus":
        start = request.getfixturevalue("bluez")
    if fault in ("no adapter", "powered off"):
        start([], adapters=["hci0"] * (fault != "no adapter"), powered=False)
    named = 'bluetooth.adapters = ["hci1"]' * (fault == "another adapter")
    if named:
        start([])
    before = care(now=time.monotonic(), storage={"folder": "kinegate.state"})
    fall = before.fall()
    before.stop()
    broker = stopped_broker.start()
    heard = subscribe()
    running = daemon(config_text(broker.port, {"a": worn(day)}, named))
    wait_until(lambda: fall.id in "".join(heard.payloads("wearer/a/event")))
    wait_until(lambda: last_status(heard, "a").get("cause") == "no_bluetooth")
    wait_until(lambda: "no usable Bluetooth adapter" in running.log)


def test_a_missing_or_bad_configuration_gives_one_clear_message(day, bundle, tmp_path):
    config = tmp_path / "kinegate.toml"
    assert f"{config}: there is no configuration" in refusal(run("run", "--config", config))
    config.write_text(config_text(free_port(), {"a": worn(day)}).replace("port", "prot"))
    message = refusal(run("run", "--config", config))
    assert f"{config}: broker: unknown key 'prot'. Did you mean 'port'?" in message
    config.write_text(config_text(free_port(), {"a": worn(day)}, 'model.path = "nowhere"'))
    assert f"model bundle {tmp_path / 'nowhere'}" in refusal(run("run", "--config", config))
    swapped = f'model.falls = "{bundle.folder}"'
    config.write_text(config_text(free_port(), {"a": worn(day)}, swapped))
    assert "this is no fall detector" in refusal(run("run", "--config", config))
