from gateway.recognition.smoothing import SteadyActivity

LABELS = ("walking", "sitting", "running", "lying")
WALK, SIT, RUN = [0.9, 0.05, 0.05, 0], [0.05, 0.9, 0.05, 0], [0.05, 0.05, 0.9, 0]
LIE = [0.05, 0.05, 0, 0.9]


def changes(windows, knows_vertical=True, wrist_alone=False):
    steady = SteadyActivity()
    verdicts = (
        steady.update(
            dict(zip(LABELS, window, strict=True)),
            knows_vertical=knows_vertical,
            wrist_alone=wrist_alone,
        )
        if window
        else steady.lose_data()
        for window in windows
    )
    return [(n, v.cause or v.activity) for n, v in enumerate(verdicts) if v]


def names(windows, **facts):
    return [name for _, name in changes(windows, **facts)]


def test_one_odd_window_changes_nothing():
    assert names([WALK, WALK, SIT, WALK, WALK, SIT, WALK]) == ["walking"]


def test_a_real_change_goes_straight_to_the_new_activity_within_four_windows():
    (_, first), (n, second) = changes([WALK] * 60 + [SIT] * 9)
    assert (first, second) == ("walking", "sitting")
    assert 60 < n < 64


def test_the_longer_an_activity_has_lasted_the_more_a_lookalike_must_show():
    assert names([WALK] * 3 + [RUN] * 8) == ["walking", "running"]
    assert names([WALK] * 60 + [RUN] * 8 + [WALK] * 9) == ["walking"]
    assert names([WALK] * 60 + [RUN] * 20) == ["walking", "running"]


def test_a_flight_of_stairs_is_found_in_a_walk_and_its_landings_do_not_end_it():
    walk, flight = [{"walking": 0.95, "stairs_up": 0.02}], [{"walking": 0.02, "stairs_up": 0.95}]
    steady = SteadyActivity()
    windows = walk * 60 + flight * 2 + walk * 9 + (flight * 7 + walk * 6) * 3 + walk * 12
    found = [(n, steady.update(w, knows_vertical=True)) for n, w in enumerate(windows)]
    assert [(n, verdict.activity) for n, verdict in found if verdict] == [
        (0, "walking"),
        (75, "stairs_up"),
        (118, "walking"),
    ]


def test_going_from_a_walk_to_lying_takes_longer_than_finding_a_dropped_sensor_does():
    assert names([WALK] * 5 + [SIT] * 2 + [None]) == ["walking", "sitting", "no_data"]
    assert names([WALK] * 5 + [LIE] * 2 + [None]) == ["walking", "no_data"]


def test_the_wrist_alone_needs_more_evidence():
    windows = [LIE] * 60 + [WALK] * 6 + [LIE] * 9
    assert names(windows) == ["lying", "walking", "lying"]
    assert names(windows, wrist_alone=True) == ["lying"]


def test_a_wrist_sets_off_from_a_seat_within_three_windows():
    _, (n, activity) = changes([SIT] * 60 + [WALK] * 9, wrist_alone=True)
    assert (activity, n < 63) == ("walking", True)


def test_doubt_about_the_kind_neither_makes_a_walk_nor_hides_one():
    def after_sitting(**chances):
        steady = SteadyActivity()
        for window in [{"sitting": 1.0}] * 60 + [chances] * 6:
            steady.update(window, knows_vertical=True, wrist_alone=True)
        return steady.activity

    assert after_sitting(walking=0.45, standing=0.3, lying=0.25) == "sitting"
    assert after_sitting(walking=0.45, stairs_up=0.3, sitting=0.25) == "walking"


def test_lasting_doubt_is_unknown():
    assert names([WALK] * 3 + [[0.02, 0.1, 0.02, 0.1]] * 9) == ["walking", "low_confidence"]


def test_an_activity_that_lingers_against_the_evidence_is_doubted():
    steady = SteadyActivity()
    for window in [WALK] * 60 + [[0, 0, 0, 1]] * 2:
        steady.update(dict(zip(LABELS, window, strict=True)), knows_vertical=True, wrist_alone=True)
    assert (steady.activity, steady.undoubted) == ("walking", None)


def test_no_data_is_unknown_at_once_and_leaves_no_evidence_behind():
    found = changes([None, WALK, WALK, None, None, SIT, SIT])
    assert found == [(2, "walking"), (3, "no_data"), (5, "sitting")]


def test_a_posture_needs_the_vertical_but_walking_does_not():
    assert names([SIT] * 5 + [WALK] * 3, knows_vertical=False) == ["vertical_unknown", "walking"]
    assert names([[0, 0.6, 0.4, 0]] * 30, knows_vertical=False) == ["vertical_unknown"]
