from gateway.recognition.smoothing import SteadyActivity

LABELS = ("walking", "sitting", "running")
WALK, SIT, UNSURE = [0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.1, 0.45, 0.45]


def changes(windows, knows_vertical=True):
    steady = SteadyActivity()
    verdicts = (
        steady.update(dict(zip(LABELS, window, strict=True)), knows_vertical=knows_vertical)
        if window
        else steady.lose_data()
        for window in windows
    )
    return [(n, v.cause or v.activity) for n, v in enumerate(verdicts) if v]


def test_one_odd_window_changes_nothing():
    assert changes([WALK, WALK, SIT, WALK, WALK, SIT, WALK]) == [(0, "walking")]


def test_a_real_change_goes_straight_to_the_new_activity():
    assert changes([WALK] * 3 + [SIT] * 5) == [(0, "walking"), (4, "sitting")]


def test_a_lookalike_must_last_or_be_beyond_doubt():
    run = [0.1, 0.05, 0.85]
    assert changes([WALK] * 3 + [run] * 4 + [WALK] * 3) == [(0, "walking")]
    assert changes([WALK] * 3 + [run] * 6) == [(0, "walking"), (8, "running")]
    assert changes([WALK] * 3 + [[0, 0, 1]] * 6) == [(0, "walking"), (7, "running")]


def test_lasting_doubt_is_unknown():
    assert changes([WALK] + [UNSURE] * 9) == [(0, "walking"), (6, "low_confidence")]


def test_no_data_is_unknown_at_once_and_leaves_no_belief_behind():
    assert changes([None, WALK, None, None, SIT]) == [
        (1, "walking"),
        (2, "no_data"),
        (4, "sitting"),
    ]


def test_a_posture_needs_the_vertical_but_walking_does_not():
    found = changes([SIT] * 5 + [WALK] * 3, knows_vertical=False)
    assert found == [(3, "vertical_unknown"), (6, "walking")]


def test_a_posture_from_the_wrist_alone_needs_more_belief():
    chances, steady = {"walking": 0.3, "sitting": 0.7}, SteadyActivity()
    verdicts = [steady.update(chances, knows_vertical=True, wrist_alone=True) for _ in range(4)]
    assert verdicts[-1].cause == "low_confidence"
    assert steady.update(chances, knows_vertical=True).activity == "sitting"
