"""Who is told what, and when. Apprise sends to a webhook on loopback, in simulated time."""

import json
import shutil
import time

import pytest

from gateway.core.radios import Location
from gateway.notify import sender
from gateway.storage import history
from gateway.technician.erase import erase_wearer
from tests.support.rigs import kinds
from tests.support.webhook import SECRET

FALLEN, DOWN = "a has fallen", "a has not got up after a fall"
AGAIN, CLOSED = "Still open: a has fallen", "Closed: the alert for a"
# One alert for a fall, and no reminder before the last step.
PLAIN = {"still_down_seconds": 3600, "repeat_minutes": 60}


def counts(hook):
    return [len(hook.titles(name)) for name in ("carer", "nurse", "manager")]


@pytest.mark.parametrize("down", ["nothing", "broker", "frozen broker", "webhook"])
def test_a_fall_reaches_a_person_once_with_either_way_down(care, broker, subscribe, hook, down):
    heard, rig = subscribe(), care(notify={"carer": hook.step("carer")}, care=PLAIN).settle()
    {"broker": broker.stop, "frozen broker": broker.freeze, "webhook": hook.stop}.get(down, int)()
    rig.fall()
    rig.wait(50)
    assert hook.titles("carer") == [FALLEN] * (down != "webhook")
    if "broker" not in down:
        assert rig.until(lambda: kinds(heard)) == ["fall"]
    failing = {"notify.carer": "the service cannot be reached, or does not answer"}
    assert rig.worker.health().failing == (failing if down == "webhook" else {})


def test_each_step_is_told_in_its_time_and_of_the_worst_only(care, broker, hook, steps):
    rig = care(notify=steps, care={"repeat_minutes": 60}).settle()
    fall = rig.fall()
    rig.sent()
    assert hook.titles("carer") == [FALLEN]
    rig.wait(179)
    assert (hook.titles("carer"), counts(hook)) == ([FALLEN, DOWN], [2, 0, 0])
    rig.wait(1)
    assert hook.titles("nurse") == [DOWN]
    assert hook.accepted("nurse")[0]["message"].endswith("Open for 3 min.")
    rig.wait(419)
    assert hook.titles("manager") == []
    rig.wait(1).command(action="acknowledge", alert=fall.id, by="Night nurse", outcome="fell")
    assert hook.titles("manager") == [DOWN]
    rig.wait(5).command(action="acknowledge", alert=rig.alerts()[0]["id"], note="private")
    rig.wait(100)
    assert [hook.titles(name)[-1] for name in steps] == [CLOSED] * 3
    assert counts(hook) == [3, 2, 2]
    found = "Night nurse has answered. Fell, not hurt."
    assert hook.accepted("nurse")[-1]["message"] == found
    rig.stop()
    with history.opened(rig.config.storage.folder) as db:
        log = history.recent_log(db, "a", 0, time.time())
    told = [entry["step"] for entry in log if entry.get("event_type") == "notified"]
    assert [name for name in told if name in steps] == ["carer", "carer", "nurse", "manager"]


def test_it_stops_at_a_claim_and_resumes_at_its_lapse(care, broker, hook, steps):
    rig = care(notify=steps, care=PLAIN).settle()
    fall = rig.fall()
    rig.wait(60).command(action="claim", alert=fall.id, by="Night carer")
    rig.wait(60).command(action="claim", alert=fall.id, by="Night carer")
    rig.wait(299)
    assert hook.titles("carer") == [FALLEN, "Night carer is going to a"]
    assert counts(hook) == [2, 0, 0]
    rig.wait(2)
    assert (hook.titles("carer")[2:], hook.titles("nurse")) == ([AGAIN], [FALLEN])
    assert hook.accepted("carer")[2]["message"].endswith("going, but has not closed it.")
    rig.wait(180)
    assert counts(hook) == [3, 1, 1]


def test_a_still_down_after_a_claim_or_a_closing_is_told(care, hook, steps):
    rig = care(["a", "b"], notify=steps)
    first, second = rig.fall(), rig.fall("b")
    rig.wait(10).command(action="claim", alert=first.id, by="Night carer")
    rig.command("b", action="acknowledge", alert=second.id)
    rig.wait(55)
    down = {m["title"][0]: m["message"] for m in hook.accepted("carer") if "got up" in m["title"]}
    assert (sorted(down), "Night carer is on the way." in down["a"]) == (["a", "b"], True)


def test_a_day_without_an_answer_is_neither_silent_nor_a_flood(care, broker, hook, steps):
    rig, last_at, longest_s = care(notify=steps).settle(), 1000.0, 0.0
    rig.fall()
    for _ in range(24 * 60):
        before = len(hook.titles("carer"))
        rig.advance(60, step=60).sent()
        if any("a has" in title for title in hook.titles("carer")[before:]):
            longest_s, last_at = max(longest_s, rig.now - last_at), rig.now
    assert max(longest_s, rig.now - last_at) <= 1900
    assert all(48 <= count < 80 for count in counts(hook))


def test_a_step_hears_only_of_its_wearers_and_kinds(care, hook):
    notify = {
        "family": hook.step("family", wearers=["b"], kinds=["fall"]),
        "technician": hook.step("technician", kinds=["not_monitored"]),
    }
    rig = care(["a", "b"], notify=notify, care=PLAIN)
    rig.fall("a")
    rig.happen("help", "b", position="chest")
    rig.happen("impact_then_silence", "b")
    rig.see("a", cause="not_worn").wait(10)
    assert hook.titles("family") == ["b may have fallen"]
    assert hook.titles("technician") == ["a is not monitored"]


def test_a_mute_holds_the_steps_back_but_not_for_a_fall(care, broker, hook, steps):
    rig = care(notify=steps, care=PLAIN).settle()
    rig.happen("no_movement", minutes=90, posture="lying")
    rig.wait(1).command(action="mute", minutes=5)
    rig.wait(200).fall()
    rig.sent()
    assert counts(hook) == [2, 0, 0]
    rig.wait(110)
    assert "a has not moved for a long time" in hook.titles("nurse")


def test_a_failed_send_is_tried_again_shown_and_passed_over(care, broker, subscribe, hook, steps):
    heard, rig = subscribe(), care(notify=steps, care=PLAIN).settle()
    hook.answers["carer"] = 401
    rig.fall()
    rig.wait(29)
    assert (counts(hook), len(hook.requests)) == ([0, 0, 0], 4)
    failing = {"notify.carer": "the service answered with status 401"}
    rig.until(lambda: heard.objects("gateway/hall/health")[-1]["failing"] == failing)
    rig.wait(2)
    assert counts(hook) == [0, 1, 0]
    del hook.answers["carer"]
    rig.wait(60)
    assert (counts(hook), rig.worker.health().failing) == ([1, 1, 0], {})


def test_what_was_answered_during_an_outage_is_not_sent_after_it(care, hook):
    rig = care(notify={"carer": hook.step("carer")}, care=PLAIN)
    hook.answers["carer"] = 503
    fall = rig.fall()
    rig.wait(5).command(action="false_alarm", alert=fall.id)
    del hook.answers["carer"]
    rig.wait(40)
    assert hook.titles("carer") == []


def test_a_service_that_hangs_holds_up_no_other_and_is_given_up(care, hook, monkeypatch):
    rig = care(notify={"first": hook.step("first"), "second": hook.step("second")}, care=PLAIN)
    hook.answers["first"] = "hang"
    rig.fall()
    rig.until(lambda: hook.hanging and hook.titles("second"))
    with monkeypatch.context() as patch:
        patch.setattr(sender, "GIVE_UP_AFTER_S", 0)
        rig.until(lambda: "notify.first" in rig.worker.health().failing)
    hook.answers["first"] = 200
    rig.wait(3)
    assert (hook.titles("first"), rig.worker.health().failing) == ([FALLEN], {})


def test_a_fault_that_strikes_many_wearers_is_one_message(care, broker, hook):
    names = [f"room-{n}" for n in range(30)]
    rig = care(names, notify={"carer": hook.step("carer")}).settle()
    for name in names:
        rig.see(name, cause="no_bluetooth")
    rig.wait(70)
    assert hook.titles("carer") == ["room-0 is not monitored, and 29 more"]
    rig.see(names[-1], cause=None).wait(1)
    for name in names:
        rig.see(name, cause=None)
    rig.wait(15)
    assert hook.titles("carer")[1:] == ["room-0 is monitored again, and 29 more"]


def test_a_link_that_comes_and_goes_leaves_room_for_a_fall(care, broker, hook):
    rig = care(notify={"carer": hook.step("carer")}, care=PLAIN).settle()
    for _ in range(15):
        rig.see(cause="not_worn").wait(20).see(cause=None).wait(80)
    assert 10 <= len(hook.titles("carer")) <= 12
    rig.fall()
    rig.sent()
    assert hook.titles("carer")[-1] == FALLEN


def test_a_broker_outage_is_one_message_also_across_a_restart(care, stopped_broker, hook):
    start = {"wearers": ["a", "b", "c"], "notify": {"carer": hook.step("carer")}}
    first = care(**start).wait(58)
    assert hook.titles("carer") == []
    first.wait(100).stop()
    rig = care(**start, now=first.now).wait(200)
    assert hook.titles("carer") == ["The gateway hall cannot reach its broker"]
    stopped_broker.start()
    rig.settle().wait(200)
    assert hook.titles("carer")[1:] == ["The gateway hall has its broker again"]


def test_a_better_place_is_passed_on(care, hook):
    rig = care(notify={"carer": hook.step("carer")}, care=PLAIN)
    rig.see(location=Location("the hall", rig.now - 120, False)).fall()
    rig.wait(5).see(location=Location("the garden", rig.now, True)).wait(20)
    first, second = (each["message"] for each in hook.accepted("carer"))
    assert first.startswith("Last heard near the hall at ")
    assert second.startswith("Near the garden. Since ")


@pytest.mark.parametrize("stop_at", [0, 100, 181, 599])
def test_a_restart_neither_repeats_nor_loses_a_step(care, broker, hook, steps, stop_at):
    first = care(notify=steps, care=PLAIN).settle()
    first.fall()
    first.wait(stop_at).stop()
    rig = care(notify=steps, care=PLAIN, now=first.now, system=first.system)
    rig.settle().wait(599 - stop_at)
    assert counts(hook) == [1, 1, 0]
    rig.wait(3)
    assert counts(hook) == [1, 1, 1]


def test_a_wrong_clock_moves_no_step_and_gives_no_time(care, broker, hook, steps):
    rig = care(notify=steps, care=PLAIN, system=(0.0, False)).settle()
    rig.fall()
    rig.wait(100).system = time.time(), True
    rig.wait(79)
    assert counts(hook) == [1, 0, 0]
    assert hook.accepted("carer")[0]["message"] == "Nobody has answered yet."
    rig.wait(1)
    assert hook.accepted("nurse")[0]["message"].startswith("Since ")


def together(seconds, *rigs):
    for _ in range(seconds):
        for rig in rigs:
            rig.advance(1).sent().settle()


@pytest.fixture
def pair(care, broker):
    """`hall` owns the wearer, and `spare` has a wrong clock."""

    def start(hall_steps, spare_steps):
        hall = care(notify=hall_steps, care=PLAIN).settle()
        options = {"gateway": "spare", "cause": "out_of_range", "system": (0.0, False)}
        spare = care(notify=spare_steps, care=PLAIN, **options).settle()
        spare.until(lambda: spare.worker.care.wearers["a"].other_owner)
        return hall, spare

    return start


def has_told(rig):
    return "told" in str(rig.overview()["wearers"]["a"]["steps"])


@pytest.mark.parametrize("change", ["walks", "power fails"])
def test_a_new_owner_goes_on_where_the_last_one_was(pair, hook, change):
    steps = {"carer": hook.step("carer"), "nurse": hook.step("nurse", after_minutes=2)}
    hall, spare = pair(steps, steps)
    fall = hall.fall()
    hall.sent().settle()
    spare.until(lambda: has_told(spare))
    together(30, hall, spare)
    if change == "walks":
        hall.see(cause="out_of_range").advance(1).settle()
    else:
        hall.stop()
    spare.see(cause=None).wait(85)
    assert (hook.titles("carer"), hook.titles("nurse")) == ([FALLEN], [])
    spare.wait(7).command(action="false_alarm", alert=fall.id)
    spare.sent()
    assert hook.titles("carer") == hook.titles("nurse") == [FALLEN, CLOSED]


def test_another_gateway_tells_when_the_owner_cannot(pair, hook):
    hook.answers["broken"] = 503
    hall, spare = pair({"carer": hook.step("broken")}, {"carer": hook.step("carer")})
    hall.fall()
    hall.settle()
    spare.until(spare.alerts)
    together(19, hall, spare)
    assert hook.titles("carer") == []
    together(2, hall, spare)
    assert hook.titles("carer") == [FALLEN]
    hall.until(lambda: has_told(hall))


def test_erase_leaves_nothing_of_a_send_that_was_on_its_way(care, broker, hook):
    notify, name = {"carer": hook.step("carer")}, "room-secret"
    first = care(["a", name], notify=notify, care=PLAIN).settle()
    first.fall(name)
    first.wait(2).sign_off()
    rig = care(["a"], notify=notify, care=PLAIN, now=first.now).settle()
    hook.answers["carer"] = "hang"
    rig.command(name, action="claim", alert=rig.alerts(name)[0]["id"])
    rig.until(lambda: hook.hanging)
    rig.call(lambda: rig.worker.care.erase(name))
    hook.release()
    rig.wait(400).settle().stop()
    list(erase_wearer(rig.config, name))
    files = [file for file in rig.config.storage.folder.rglob("*") if file.is_file()]
    assert [file.name for file in files if name.encode() in file.read_bytes()] == []
    assert len(hook.requests) == 2


def test_the_watch_follows_a_delivery_and_a_claim(care, hook):
    rig = care(notify={"carer": hook.step("carer")})
    wearer = rig.worker.care.wearers["a"]

    def shown():
        return wearer.signals.current(rig.now, rig.worker.care.repository.outbox)

    hook.answers["carer"] = 503
    call = rig.happen("help", position="chest")
    rig.wait(1)
    assert shown() == "calling"
    del hook.answers["carer"]
    rig.wait(3)
    assert shown() == "help_called"
    rig.command(action="claim", alert=call.id)
    rig.wait(299)
    assert shown() == "carer_coming"
    rig.wait(2)
    assert shown() == "help_called"
    rig.command(action="acknowledge", alert=call.id)
    assert shown() == "none"


@pytest.mark.parametrize("broker_is", ["up", "down"])
def test_the_alarm_command_runs_for_an_alert_that_stays_unanswered(
    care, stopped_broker, tmp_path, broker_is
):
    (sounded := tmp_path / "sounded").touch()
    command = ["sh", "-c", 'cat >> "$0"', str(sounded)]

    def events():
        return [json.loads(line) for line in sounded.read_text().splitlines()]

    if broker_is == "down":
        rig = care(alarm={"command": command, "after_minutes": 0})
        rig.fall()
        rig.wait(50)
        assert [event["event_type"] for event in events()] == ["fall"]
        return
    stopped_broker.start()
    rig = care(["a", "b"], alarm={"command": command}, care=PLAIN).settle()
    fall, claimed = rig.fall(), rig.fall("b")
    rig.command("b", action="claim", alert=claimed.id)
    rig.happen("no_movement", minutes=90, posture="lying")
    rig.settle().wait(179)
    assert events() == []
    rig.wait(1)
    assert [(e["event_type"], e["wearer"], e["alert"]) for e in events()] == [
        ("reminder", "a", fall.id)
    ]
    rig.command(action="acknowledge", alert=fall.id)
    rig.wait(119)
    assert len(events()) == 1
    rig.wait(1)
    assert events()[1]["alert"] == claimed.id


def test_a_test_tries_the_alarm_command_and_a_failure_shows(care, broker, tmp_path):
    rig = care(alarm={"command": [str(relay := tmp_path / "relay"), SECRET]}).settle()
    rig.command(action="test")
    failure = "the command cannot run: No such file or directory"
    assert rig.sent().worker.health().failing == {"alarm.command": failure}
    relay.symlink_to(shutil.which("true"))
    assert rig.wait(3).worker.health().failing == {}
    assert has_told(rig)
