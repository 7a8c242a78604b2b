import numpy as np
import pytest

from gateway.simulation.hand import InjectedErrors, face_up
from gateway.technician import listener
from gateway.technician.calibrate_sensor import calibrate_live
from gateway.technician.calibration_versions import roll_back
from gateway.technician.config_editor import ConfigEditor


@pytest.fixture
def wrist(access):
    return access.sensors["wrist"]


@pytest.fixture
def passes(context, store, wrist, capsys):
    """Calibrates the wrist, checks what was saved, and gives what was said."""

    def calibrate(turns=False):
        report = calibrate_live(context, None, "wrist", turns=turns, oblique=False)
        assert report.passed, report.outcome.reason
        errors, flaws = store.current(wrist.found.address).errors, wrist.hand.flaws
        bias = [*errors.accelerometer.bias, *errors.gyroscope.bias]
        assert bias == pytest.approx(flaws.bias, abs=0.03)
        scales = flaws.matrix[3:, 3:] if turns else np.eye(3)
        assert np.array(errors.gyroscope.matrix) == pytest.approx(scales, abs=0.003)
        return capsys.readouterr().err

    return calibrate


def test_the_wrong_sensor_is_named_and_stays_in_service(context, access, wrist, first, passes):
    first(context, "shake", lambda: (access.sensors["ankle"].hand.shake(), wrist.hand.rest(5)))
    assert "That is the ankle sensor, not the wrist one" in passes()
    assert access.out_of_service == [wrist.found.address]


def test_a_lone_sensor_is_not_shaken_in_service(context, passes):
    ConfigEditor(context.config_file).save(
        {("wearers", "room-0", p): None for p in ("chest", "ankle")}
    )
    assert "shake" not in passes()


def test_posing_another_sensor_is_noticed(context, wrist, first, passes):
    first(context, "face", lambda: wrist.hand.rest(20))
    assert "If you are moving a sensor, it is the wrong one" in passes()


def test_moving_during_a_pose(context, wrist, first, passes):
    hand = wrist.hand
    first(
        context, "face", lambda: (hand.lay(face_up(3)), hand.rest(1.7), hand.shake(1, strength=1))
    )
    assert "Face 3 moved before 2 s were up" in passes()


def test_three_quarters_of_a_turn(context, wrist, first, passes):
    first(context, "turn", lambda: (wrist.hand.turn(270), wrist.hand.rest(3)))
    assert "not a full turn" in passes(turns=True)


def test_a_turn_that_fails_the_fit_is_asked_for_again(context, wrist, passes):
    turn, sloppy = wrist.hand.turn, [340]
    wrist.hand.flaws = InjectedErrors()
    wrist.hand.turn = lambda degrees: turn(sloppy.pop() if sloppy else degrees)
    assert "the turn on face 1 or 6 fell short by about 6%" in passes(turns=True)


def test_a_link_lost_in_a_turn_loses_only_that_turn(context, access, wrist, first, passes):
    def lose_link():
        wrist.lost_s = (access.now() + 2, access.now() + 8)
        wrist.hand.turn()
        wrist.hand.rest(9)

    first(context, "turn", lose_link)
    said = passes(turns=True)
    assert "link to the wrist sensor is lost. Bring it nearer to the board. What is done" in said
    assert "The link dropped while it was moving" in said


def test_a_key_redoes_one_face(context, access, passes):
    asked, follow_prompt, keys = [], context.screen.on_prompt, ["1"]
    context.screen.on_prompt = lambda p: (asked.append(p.subject), follow_prompt(p))
    context.screen.key = lambda: keys.pop() if keys and 2 in asked else None
    passes()
    assert [asked.count(face) for face in (1, 6)] == [2, 1]


def test_a_face_that_never_comes_is_named_and_nothing_is_saved(context, store, wrist, monkeypatch):
    monkeypatch.setattr(listener, "STEP_TIMEOUT_S", 10.0)
    follow_prompt = context.screen.on_prompt
    context.screen.on_prompt = lambda prompt: prompt.subject != 4 and follow_prompt(prompt)
    report = calibrate_live(context, None, "wrist", turns=False, oblique=False)
    assert report.outcome.reason.endswith("Not done: face 4.")
    assert not store.versions(wrist.found.address)


def test_a_failed_result_is_not_applied(context, access, store):
    chest = access.sensors["chest"]
    before, chest.hand.flaws = (
        store.current(chest.found.address),
        InjectedErrors(matrix=0.8 * np.eye(6)),
    )
    report = calibrate_live(context, None, "chest", turns=False, oblique=False)
    assert "Replace the sensor" in report.lines()[0]
    assert store.current(chest.found.address) == before


def test_a_rollback_is_of_the_spare_if_that_is_in_use(context, access, store, wrist):
    spare = {"driver": "movesense", "address": "02:00:00:00:00:09"}
    ConfigEditor(context.config_file).save({("wearers", "room-0", "wrist", "spares"): [spare]})
    access.overview = lambda: {"wearers": {"room-0": {"sensors": {"wrist": {"spare": 1}}}}}
    for address in (wrist.found.address, spare["address"]):
        store.add(address, delay_s=0.02)
    roll_back(context, "room-0", "wrist", None, None)
    assert store.current(spare["address"]).delay_s is None
    assert store.current(wrist.found.address).delay_s == 0.02
