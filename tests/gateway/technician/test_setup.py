import os
import stat
from dataclasses import replace

import pytest

from engines.errors import KinegateError
from gateway.mqtt.probe import probe_broker
from gateway.technician.broker_setup import parse_broker_address
from gateway.technician.setup import SetupOptions, set_up
from tests.support.history import log_event, open_store

OLD, NEW = "0C:8C:DC:00:00:09", "02:00:00:00:00:01"
DEVICE = f'{{ driver = "movesense", address = "{OLD}" }}'
USUAL = f"""# Ground floor, east wing
gateway = "hall"  # see the label

[wearers.a]
wrist = {DEVICE}  # blue strap
chest = {{ driver = "dot", address = "02:00:00:00:00:02" }}

# Limits
[care]
sitting_minutes = 90
"""
LAYOUTS = {
    "usual": USUAL,
    "windows": "\ufeff" + USUAL.replace("\n", "\r\n"),
    "unfinished line": f'gateway = "hall"\n[wearers.a]\nwrist = {DEVICE} # end',
    "own tables": f'gateway = "hall"\n[wearers.a.wrist]\ndriver = "movesense"\naddress = "{OLD}"\n',
    "dotted": f'gateway = "hall"\nwearers.a.wrist = {DEVICE}\n',
    "inline": f'gateway = "hall"\nwearers = {{ a = {{ wrist = {DEVICE} }} }}\n',
    "apart": USUAL + "[wearers.a.care]\nsitting_minutes = 5\n",
}


def save(context, text):
    context.config_file.write_bytes(text.encode())


def test_a_new_gateway_in_any_order_of_sensors(empty_context, access):
    hands = access.technician.hands
    hands["wrist"], hands["chest"] = hands["chest"], hands["wrist"]
    set_up(empty_context, SetupOptions("hall", "zoë"))
    worn = empty_context.load().wearers["zoë"].devices
    assert [(d.driver, d.address[-1]) for d in worn.values()] == [
        ("dot", "2"),
        ("movesense", "1"),
        ("movesense", "3"),
    ]
    assert stat.S_IMODE(empty_context.config_file.stat().st_mode) == 0o640
    assert not access.out_of_service


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_spares_are_added_and_outlast_a_swap_of_the_first_sensor(empty_context, text):
    def wrists():
        return [d.address for d in empty_context.load().wearers["a"].devices_with_spares["wrist"]]

    save(empty_context, text.replace("02:00:00:00:00:02", "02:00:00:00:00:08"))
    set_up(empty_context, SetupOptions(wearer="a", positions=["wrist"], as_spares=True))
    set_up(empty_context, SetupOptions(wearer="a", sensors={"wrist": "2317"}, as_spares=True))
    assert wrists() == [OLD, NEW, "02:00:00:00:00:03"]
    with pytest.raises(KinegateError, match="is the wrist sensor of a"):
        set_up(empty_context, SetupOptions(wearer="a", sensors={"wrist": NEW}))
    with pytest.raises(KinegateError, match="no ankle sensor yet"):
        set_up(empty_context, SetupOptions(wearer="a", positions=["ankle"], as_spares=True))
    set_up(empty_context, SetupOptions(wearer="a", sensors={"wrist": "DOT"}))
    assert wrists() == ["02:00:00:00:00:02", NEW, "02:00:00:00:00:03"]


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_swap_changes_one_address_and_no_other_byte(empty_context, text):
    save(empty_context, text)
    set_up(empty_context, SetupOptions(wearer="a", positions=["wrist"]))
    assert empty_context.config_file.read_bytes().decode() == text.replace(OLD, NEW)


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_wearer_and_a_broker_are_added_to_any_layout(empty_context, text):
    save(empty_context, text)
    before, user = empty_context.load(), 'a "b"\n[c]\\'
    set_up(
        empty_context,
        SetupOptions(wearer="b", sensors={"ankle": "2317"}, broker={"username": user}),
    )
    after = empty_context.load()
    assert (after.wearers["a"], after.care) == (before.wearers["a"], before.care)
    assert (after.wearers["b"].ankle.address, after.broker.username) == ("02:00:00:00:00:03", user)
    assert empty_context.config_file.read_text().count("#") == text.count("#")


def test_owner_mode_and_link_stay(empty_context, tmp_path):
    (real := tmp_path / "real.toml").write_text(USUAL)
    real.chmod(0o604)
    if os.geteuid() == 0:
        os.chown(real, 1234, 4321)
    empty_context.config_file.symlink_to(real)
    before = real.stat()
    set_up(empty_context, SetupOptions(wearer="a", positions=["wrist"]))
    after = real.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100604, before.st_uid, before.st_gid)
    assert NEW in real.read_text()


def test_a_file_with_no_wearer_yet_is_completed(empty_context):
    save(empty_context, "# Ours\n[broker]\nport = 1884\n")
    set_up(empty_context, SetupOptions("hall", "a", sensors={"wrist": NEW.replace(":", "-")}))
    config = empty_context.load()
    assert (config.gateway, config.broker.port, list(config.wearers)) == ("hall", 1884, ["a"])


def test_shaking_a_sensor_twice_does_not_assign_it_twice(empty_context, access, capsys):
    follow_prompt, hands = empty_context.screen.on_prompt, access.technician.hands

    def on_prompt(prompt):
        if prompt.subject == "chest":
            hands["wrist"].shake(6)
            hands["chest"].rest(8)
        follow_prompt(prompt)

    empty_context.screen.on_prompt = on_prompt
    assert (
        len({d.address for d in set_up(empty_context, SetupOptions("hall", "a")).sensors.values()})
        == 3
    )
    assert "That is the wrist sensor. Take another." in capsys.readouterr().err


@pytest.mark.parametrize(("signal_dbm", "is_tried"), [(-50, True), (-80, False)])
def test_a_watch_that_is_not_at_hand_is_not_reprogrammed(
    empty_context, access, monkeypatch, capsys, signal_dbm, is_tried
):
    watch, listen, tried = access.sensors["ankle"], access.listen, set()
    watch.found = watch.found._replace(driver="banglejs", signal_dbm=signal_dbm)
    monkeypatch.setattr(access, "listen", lambda own, **_: (tried.update(own), listen(own)))
    set_up(empty_context, SetupOptions("hall", "a", ["wrist"]))
    assert (watch.found.address in tried) == is_tried
    assert ("is left alone" in capsys.readouterr().err) != is_tried


def test_a_sensor_that_wakes_late_is_found(empty_context, access, first):
    access.sensors["wrist"].lost_s = (0, 6)
    first(empty_context, "shake", lambda: access.sensors["wrist"].hand.rest(17))
    assert (
        set_up(empty_context, SetupOptions("hall", "a", ["wrist"])).sensors["wrist"].address == NEW
    )


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (USUAL, SetupOptions(wearer="a/b"), "--wearer: a name is part of MQTT topics"),
        (USUAL, SetupOptions(wearer="a"), "give --position"),
        (USUAL, SetupOptions(wearer="b", sensors={"wrist": "DOT"}), "is the chest sensor of a"),
        (USUAL, SetupOptions(wearer="b", sensors={"wrist": "nope"}), "no sensor 'nope' was heard"),
        (
            USUAL,
            SetupOptions(wearer="b", sensors={"wrist": NEW, "ankle": NEW}),
            "for the wrist too",
        ),
        (USUAL, SetupOptions(wearer="b", broker={"password_file": "x"}), "needs a username"),
        (USUAL.replace("care", "cair"), SetupOptions(wearer="b"), "Did you mean 'care'"),
        (USUAL[:-12], SetupOptions(wearer="b"), "not valid TOML"),
    ],
)
def test_bad_input_changes_nothing(empty_context, text, options, cause):
    save(empty_context, text)
    with pytest.raises(KinegateError, match=cause):
        set_up(empty_context, options)
    assert empty_context.config_file.read_text() == text


def test_a_dead_broker_stops_a_new_gateway_but_not_a_swap(empty_context, stopped_broker):
    empty_context.probe_broker, port = probe_broker, stopped_broker.port
    with pytest.raises(KinegateError, match=f"{port}.*--no-broker-test"):
        set_up(
            empty_context,
            SetupOptions("hall", "a", broker=parse_broker_address(f"127.0.0.1:{port}")),
        )
    assert not empty_context.config_file.exists()
    save(empty_context, f'{USUAL}[broker]\nhost = "127.0.0.1"\nport = {port}\n')
    report = set_up(empty_context, SetupOptions(wearer="a", positions=["wrist"]))
    assert (report.payload()["broker_works"], report.sensors["wrist"].address) == (False, NEW)


def test_the_name_of_a_gateway_that_runs_is_refused(empty_context, broker, subscribe):
    for name, status in (("hall", "online"), ("annexe", "offline")):
        subscribe().publish(f"kinegate/gateway/{name}/status", status, retain=True)
    empty_context.probe_broker, keys = probe_broker, {"host": "127.0.0.1", "port": broker.port}
    with pytest.raises(KinegateError, match="--gateway: a gateway named hall already runs"):
        set_up(empty_context, SetupOptions("hall", "a", sensors={"wrist": NEW}, broker=keys))
    set_up(empty_context, SetupOptions("annexe", "a", sensors={"wrist": NEW}, broker=keys))
    assert empty_context.load().gateway == "annexe"


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_first_step_serves_everyone_and_a_further_one_its_wearer(empty_context, tmp_path, text):
    def add(wearer, url):
        (file := tmp_path / "given").write_text(url)
        options = SetupOptions(None, wearer, sensors={"ankle": "2317"})
        return set_up(empty_context, replace(options, notify_url_file=file if url else None))

    save(empty_context, text)
    with pytest.raises(KinegateError, match="no URL that Apprise can use"):
        add("b", "my phone")
    assert any("wakes nobody" in line for line in add("b", "").lines())
    assert "A fall goes to notify.carer." in add("b", "json://127.0.0.1/1").lines()
    assert add("b", "json://127.0.0.1/2").fall_steps == ["notify.carer", "notify.carer-2"]
    steps = empty_context.load().notify.values()
    assert [(step.url_file.read_text(), step.wearers) for step in steps] == [
        ("json://127.0.0.1/1\n", None),
        ("json://127.0.0.1/2\n", ["b"]),
    ]
    assert {stat.S_IMODE(step.url_file.stat().st_mode) for step in steps} == {0o640}


def test_a_name_with_a_history_is_given_only_to_someone_who_returns(empty_context):
    save(empty_context, USUAL)
    store = open_store(empty_context.load().storage.folder)
    log_event(store, 0.0, "b", "fall", 5.0)
    store.commit(5, 0)
    options = SetupOptions(wearer="b", sensors={"ankle": "2317"})
    with pytest.raises(KinegateError, match=r"--returning.*kinegate erase b"):
        set_up(empty_context, options)
    assert empty_context.config_file.read_text() == USUAL
    assert set_up(empty_context, replace(options, is_returning=True)).wearer == "b"
