"""What carers do on the page, and what it keeps, through real requests, broker and gateways."""

import asyncio
import json
import signal
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from engines.errors import KinegateError
from gateway.config.schema import BrokerConfig
from gateway.core.events import iso_time
from gateway.core.snapshot import SensorHealth
from gateway.ward.server import demo_page
from tests.support.servers import wait_until
from tests.support.ward import HOSTILE, RESIDENTS, LiveGateway, Visitor


@pytest.fixture
def anna(ward, gateway):
    visitor = Visitor(ward, "anna")
    visitor.sees("/", "2 monitored")
    return visitor


def test_answers_reach_the_gateway_in_the_carers_name(ward, gateway, anna):
    fall = gateway.fall("room-1", ago_s=60)
    gateway.happen("still_down", "room-1", fall=fall.id, seconds_down=60)
    path = f"/alerts/room-1/{fall.id}"
    assert anna.sees("/", "Still down after a fall").text.count("I am going") == 1
    assert anna.post(f"{path}/claim").status == 204
    assert [alert["claimed_by"] for alert in gateway.alerts("room-1")] == ["Anna Carer"] * 2
    assert anna.post(path, outcome="fell", note="By the bed").status == 303
    assert gateway.alerts("room-1") == []
    anna.sees("/", "No open alerts")

    # A second tap adds nothing. A colleague who was still typing loses nothing.
    assert anna.post(path, outcome="fell", note="By the bed").headers["Location"] == "/?done=closed"
    ben = Visitor(ward, "ben")
    record = ben.get(ben.post(path, outcome="fell_injured", note="Hip").headers["Location"]).text
    assert "added as a correction" in record
    assert record.count("Recorded by Anna Carer: Fell, not hurt By the bed") == 1
    assert record.count("Corrected by") == record.count("Corrected by Ben Carer") == 1

    earlier = f"{datetime.now(timezone.utc) - timedelta(days=40):%Y-%m-%dT%H:%M}"
    logged = {"resident": "room-2", "happened": earlier, "outcome": "fell", "place": "Garden"}
    assert [anna.post("/log-fall", **logged).status for _ in range(2)] == [303, 303]
    since = f"/incidents?from={earlier[:10]}"
    assert "1 incident 1 fall" in anna.get("/incidents").text
    assert "2 incidents 2 falls" in anna.get(since).text
    assert "Garden" in anna.get(f"{since}&resident=room-2&outcome=fell").text
    assert "0 incidents" in anna.get(f"{since}&resident=room-1&outcome=fell").text

    own = "/residents/room-1"
    for action, shown in (("mute", "Muted until"), ("away", "Away until")):
        assert anna.post(f"{own}/{action}", minutes=120).status == 303
        assert shown in anna.get(own).text
    assert anna.post(f"{own}/back").status == anna.post(f"{own}/test").status == 303
    assert "until" not in anna.get(own).text
    assert [alert["kind"] for alert in gateway.alerts("room-1")] == ["test"]


def test_handover_and_a_residents_page_tell_what_the_gateway_knows(
    ward, broker, subscribe, tmp_path, keep
):
    anna, today = Visitor(ward, "anna"), datetime.now(timezone.utc).date()
    gateway = keep(LiveGateway(tmp_path, broker.port, RESIDENTS))
    worn = SensorHealth("wrist", battery_percent=12), SensorHealth("chest", unusable="not_worn")
    gateway.see("room-1", sensors=worn)
    anna.sees("/", "Wrist 12% low Chest not worn")
    gateway.happen("possible_fall", "room-1", confidence=0.3, cause="impact")
    tasks = anna.sees("/handover", "Possible falls that were not confirmed Zoë Adler").text
    assert "wrist sensor's battery is low: 12%. Check the chest sensor: not worn." in tasks

    # Another gateway's resident, whose past is made up here.
    publish, topic = subscribe().publish, "kinegate/wearer/room-9"
    for n, activity in enumerate(("lying", "walking", "sitting")):
        event = {"id": str(n), "event_type": "activity", "activity": activity}
        publish(f"{topic}/event", event | {"time": iso_time(time.time() - 3600 * (3 - n))})
    trends = {"steps": {"past_week": 900, "earlier": 2000}, "slower_by_mps": 0.15}
    for n in (2, 1, 0):
        day = str(today - timedelta(n))
        night = {"date": day, "in_bed_minutes": 485, "times_up": 3, "coverage": 1}
        figures = {"minutes": {"sitting": 60}, "steps": 900, "sit_to_stands": 4, "coverage": 0.9}
        publish(f"{topic}/totals", {"day": day, "night": night, "trends": trends, **figures})
    page = anna.sees("/residents/room-9", "Last night 8 h 05 lying down 3 times up")
    assert "0.15 m/s slower" in page.text
    assert all(
        f'class="run" data-activity="{each}"' in page.source for each in ("lying", "walking")
    )
    assert "Fewer steps: 900 a day this week, and 2,000 before" in anna.get("/handover").text


def test_a_broker_that_lost_everything_hides_no_resident_and_no_incident(
    ward, gateway, anna, broker
):
    anna.sees("/incidents", f"Zoë Adler {HOSTILE}")
    ward.stop()
    broker.stop()
    broker.start()
    fall = gateway.fall("room-1")
    gateway.command("room-1", action="acknowledge", alert=fall.id, outcome="fell", note="Unseen")
    gateway.command("room-1", action="amend", alert=fall.id, outcome="fell_injured", by="Mia")
    wait_until(gateway.has_sent_all, 60)
    ward.start()
    anna.sees("/incidents", "Fell, and was hurt Corrected Unseen")

    gateway.stop()
    broker.stop()
    ward.stop()
    broker.start()
    mia = Visitor(ward.start(), "mia")
    assert "2 not known" in mia.sees("/", "The gateway hall is silent").text
    assert mia.post("/residents/room-1/left").status == 303
    assert "Zoë Adler" not in mia.get("/").text
    path = f"/incidents/room-1/{fall.id}"
    assert mia.post(path, outcome="fell", note="No bruise after all").status == 303
    assert "Corrected by Mia Manager: Fell, not hurt" in mia.get(path).text


def test_a_failing_disk_and_bad_messages_hide_no_alert(ward, gateway, anna, subscribe):
    publish = subscribe().publish
    for leaf in ("event", "status", "sensors", "totals"):
        for junk in (b"\xff", "[1]", "[" * 5000, '{"id": "x", "event_type": "fall", "time": "?"}'):
            publish(f"kinegate/wearer/room-2/{leaf}", junk)
            publish("kinegate/gateway/hall/health", junk)
    with closing(sqlite3.connect(ward.folder / "ward.db", timeout=60)) as db:
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
        gateway.fall("room-1")
        assert "Fall Zoë Adler" in anna.sees("/", "cannot write its record").text
        assert Visitor(ward, "ben").get("/").status == 200
        db.execute("DROP TRIGGER full")
    anna.sees("/incidents", "1 incident 1 fall")

    odd = [{"id": "a/b?c", "kind": "flood", "since": "long ago", "claimed_until": "x"}]
    status = {"monitored": True, "gateway": "annexe", "valid_until": iso_time(time.time() + 60)}
    publish("kinegate/gateway/annexe/health", {"every_s": 60})
    publish("kinegate/wearer/room-9/status", status)
    publish("kinegate/wearer/room-9/alerts", json.dumps(odd))
    publish("kinegate/wearer/room-9/alerts", "{}")
    assert "Flood" in anna.sees("/", "cannot be read").text


@pytest.mark.parametrize("damage", ["header", "emptied", "events"])
def test_a_damaged_record_is_kept_and_hides_no_alert(ward, gateway, anna, damage):
    """Damage to the events shows only once the page runs, and writes one."""
    ward.stop(signal.SIGTERM)
    assert ward.run("remove-login", "ben").returncode == 0
    with closing(sqlite3.connect(file := ward.folder / "ward.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'events'").fetchone()
    content, start = file.read_bytes(), 4096 * (page - 1) * (damage == "events")
    junk = b"" if damage == "emptied" else b"junk" * 25
    file.write_bytes(junk and content[:start] + junk + content[start + len(junk) :])

    gateway.fall("room-1")
    ward.start()
    anna.sees("/", "Earlier incidents are unavailable")
    anna.sees("/incidents", "1 incident 1 fall")
    anna.sees("/", "Fall Zoë Adler")
    sounds = json.loads(anna.first_update("now"))["sounds"]
    assert ["urgent", "Fall: Zoë Adler"] in sounds.values()
    assert [Visitor(ward).log_in(login).status for login in ("mia", "ben")] == [303, 401]
    (aside,) = ward.folder.glob("damaged-*.db")
    assert aside.read_bytes()[start : start + 100] == junk
    assert f"{aside} was set aside" in ward.run("erase", "room-2", "--yes").stdout


def test_a_command_that_is_not_answered_says_so(ward, gateway, anna):
    fall = gateway.fall("room-1")
    anna.sees("/", "I am going")
    gateway.freeze()
    answer = {"outcome": "fell", "note": "Once"}
    assert "did not answer" in anna.post(f"/alerts/room-1/{fall.id}", **answer).text
    gateway.thaw()
    assert anna.post(f"/alerts/room-1/{fall.id}", **answer).status == 303
    assert "Corrected" not in anna.sees("/incidents", "Once").text


def test_the_demos_page_needs_no_password_and_shows_no_one_else(broker, gateway, tmp_path, keep):
    keep(LiveGateway(tmp_path, broker.port, {"demo": ("Simulated Sam", None)}, "demo"))
    gateway.fall("room-1")
    wait_until(gateway.has_sent_all)

    def look(url):
        visitor = Visitor(SimpleNamespace(port=int(url.rstrip("/").rpartition(":")[2])))
        assert visitor.post("/login", login="manager").status == 303
        return visitor.sees("/", "1 monitored").text + visitor.get("/incidents").text

    async def run_demo(host):
        config = BrokerConfig(host="127.0.0.1", port=broker.port)
        async with demo_page(config, host, 0, gateway="demo", wearers=["demo"]) as url:
            return await asyncio.to_thread(look, url)

    text = asyncio.run(run_demo("127.0.0.1"))
    assert "Simulated Sam" in text
    assert "Adler" not in text
    with pytest.raises(KinegateError, match="no password"):
        asyncio.run(run_demo("0.0.0.0"))
