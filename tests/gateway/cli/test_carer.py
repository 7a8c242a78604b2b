"""A night carer's and a manager's commands, against the running daemon."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from gateway.config.schema import load_config
from gateway.core.events import unix_time
from gateway.storage.ward.logins import Login, read_logins, save_login
from gateway.storage.ward.schema import opened
from tests.support.commands import config_text, refusal, run
from tests.support.motion import worn
from tests.support.rigs import listed
from tests.support.servers import free_port, wait_until

ZONE = ZoneInfo("Pacific/Auckland")


def last(heard, kind, name="room-12"):
    def found():
        return [e for e in heard.objects(f"wearer/{name}/event") if e["event_type"] == kind]

    return wait_until(found)[-1]


def test_from_a_call_to_the_record_and_a_discharge(day, broker, subscribe, bluez, daemon):
    calm = {sensor: type(s)(*(part[:1000] for part in s)) for sensor, s in day.items()}
    wearers = {f"room-1{n}": worn(calm, ["chest"], n, repeat=True) for n in (4, 2)}
    bluez([own[0] for own in wearers.values()])
    heard = subscribe()
    call = {"id": "c0ffee00-1", "kind": "help", "since": "2027-01-01T14:10:00.000Z"}
    heard.publish("kinegate/wearer/room-12/alerts", json.dumps([call]), retain=True)
    text = config_text(broker.port, wearers, f'# Ours.\ncare.timezone = "{ZONE}"')
    running = daemon(text + '\nname = "Mrs Müller"\n')
    wait_until(lambda: all(own[0].connected for own in wearers.values()), 60)
    wait_until(
        lambda: heard.objects("wearer/room-12/status")[-1:] and listed(heard, "room-14") == []
    )

    assert running.run("claim", "c0f", "--by", "night\x1bcarer").returncode == 0
    line = running.run("alerts").stdout
    assert line.startswith("c0ffee00  Sat 02 Jan 03:10  ")
    assert " ago  room-12  help  nightcarer is going; quiet until" in line
    first, second = running.run("status").stdout.splitlines()
    assert (first[:7], second[:20]) == ("room-14", "room-12 (Mrs Müller)")
    assert second.endswith("ALERT: help")
    assert "Close it first" in refusal(running.run("discharge", "room-12", "--yes"))

    closed = running.run("acknowledge", "c0f", "--outcome", "needed_help", "--note", "Water.")
    assert closed.returncode == 0
    assert {"outcome": "needed_help", "note": "Water."}.items() <= last(
        heard, "alert_closed"
    ).items()

    earlier = (datetime.now(ZONE) - timedelta(hours=20)).replace(second=0, microsecond=0)
    logged = running.run("log-fall", "room-12", "--at", f"{earlier:%H:%M}", "--place", "garden")
    assert logged.returncode == 0
    assert abs(unix_time(last(heard, "fall_logged")["time"]) - earlier.timestamp()) < 1
    assert "future" in refusal(running.run("log-fall", "room-12", "--at", "2099-01-01 03:00"))

    fall = last(heard, "fall_logged")["id"]
    assert "no closed alert has" in refusal(running.run("amend", "c0ffee01", "--note", "x"))
    assert "an outcome or a note" in refusal(running.run("amend", fall[:6]))
    assert running.run("amend", fall[:6], "--outcome", "fell_injured").returncode == 0
    listing = running.run("alerts", "--closed", "--days", 3660).stdout
    assert "help         needed_help" in listing
    assert "fall_logged  fell_injured (amended)" in listing

    heard.publish("kinegate/wearer/room-12/command", {"action": "test"})
    last(heard, "test")
    (sensor,) = wearers["room-12"]
    assert sensor.address in running.run("discharge", "room-12", input="y\n").stdout
    wait_until(lambda: not sensor.connected and heard.latest("wearer/room-12/status") == "")
    assert last(heard, "alert_closed")["note"] == "Discharged."
    assert wearers["room-14"][0].connections == 1
    assert "# Ours." in running.config.read_text()

    assert "Nobody is left" in running.run("discharge", "room-14", "--yes").stdout
    wait_until(lambda: not wearers["room-14"][0].connected)
    assert running.process.poll() is None


def test_a_discharge_needs_no_daemon_and_no_broker(day, tmp_path):
    config = tmp_path / "kinegate.toml"
    wearers = {"a": worn(day), "b": worn(day, wearer=1)}
    step = '[notify.family]\nurl_file = "family.url"\nwearers = ["a"]'
    config.write_text(config_text(free_port(), wearers, step))
    with opened(ward := load_config(config).ward.folder) as db, db:
        for name in wearers:
            save_login(db, Login(f"family-{name}", name, "relative", name, "x"))
    assert "Did you mean" in refusal(run("discharge", "aa", "--yes", "--config", config))
    assert "did not answer" in run("discharge", "a", "--yes", "--config", config).stdout
    assert list(load_config(config).wearers) == ["b"]
    assert load_config(config).notify["family"].wearers == []
    with opened(ward) as db:
        assert list(read_logins(db)) == ["family-b"]
