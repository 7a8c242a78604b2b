from datetime import date, timedelta

import pytest

from gateway.config.calendar import day_bounds
from gateway.config.schema import CareConfig
from gateway.core.activity import ActivityInterval
from gateway.core.wall_clock import ClockQuality
from gateway.storage.merge import merge_history
from gateway.storage.nights import nightly_totals
from gateway.storage.schema import connect
from gateway.storage.store import Dating, Store
from gateway.storage.summaries import Summaries
from gateway.storage.trends import trends_at
from tests.support.history import fill_with_walks, open_store

CARE = CareConfig(timezone="Europe/Berlin")
FIRST_DAY, HOUR_S = date(2027, 3, 1), 3600


def trends_of(tmp_path, speeds):
    store = open_store(tmp_path)
    fill_with_walks(store, "a", FIRST_DAY, speeds, CARE)
    noon = day_bounds(FIRST_DAY + timedelta(len(speeds)), CARE)[0] + 12 * HOUR_S
    return trends_at(store.db, "a", CARE, noon)


def test_a_night_is_not_cut_at_midnight_and_follows_summer_time(tmp_path):
    store, evening = open_store(tmp_path), date(2027, 3, 27)
    dating = Dating(day_bounds(evening, CARE)[0], ClockQuality.SYNCED)
    for hour, activity, hours, times_up in (
        (14, "lying", 1, 0),
        (21, "lying", 2.5, 0),
        (23.5, "walking", 1, 1),
        (24.5, "lying", 1.5, 0),
        (26, "standing", 1, 1),
        (27, "lying", 4, 0),
    ):
        interval = ActivityInterval(hour * HOUR_S, activity, hours * HOUR_S, times_up=times_up)
        store.save_interval("a", interval, dating, CARE)
    before, night = nightly_totals(
        store.db, "a", [evening - timedelta(1), evening], CARE, dating.offset + 48 * HOUR_S
    )
    assert night == {"date": "2027-03-27", "in_bed_minutes": 480, "times_up": 2, "coverage": 1.0}
    assert (before["in_bed_minutes"], before["coverage"]) == (0, 0)
    ((_, summary),) = Summaries().read(store, {"a": CARE}, 40 * HOUR_S, dating.offset)
    assert summary.night == night


def test_the_past_week_is_set_against_the_weeks_before(tmp_path):
    found = trends_of(tmp_path, [0.9] * 21 + [0.78] * 7)
    assert found["speed_mps"] == {"past_week": 0.78, "earlier": 0.9}
    assert found["steps"] == {"past_week": 780, "earlier": 900}
    assert found["sit_to_stands"] == found["times_up"] == {"past_week": 1, "earlier": 1}
    assert found["slower_by_mps"] == 0.12


@pytest.mark.parametrize(
    ("speeds", "is_told"),
    [
        ([0.9 - n / 600 for n in range(84)], True),
        ([0.9] * 21 + [0.83] * 7, False),
        ([0.9] * 24 + [0.6] * 4, False),
        ([0.9] * 21 + [None] * 4 + [0.6] * 3, False),
        ([0.9] * 3 + [0.6] * 7, False),
    ],
)
def test_only_a_steady_loss_of_speed_is_pointed_out(tmp_path, speeds, is_told):
    assert (trends_of(tmp_path, speeds)["slower_by_mps"] is not None) == is_told


def test_days_that_were_not_seen_make_no_trend(tmp_path):
    found = trends_of(tmp_path, [0.9] * 14 + [None] * 5 + [0.9] * 2)
    assert found["steps"] == {"past_week": None, "earlier": 900}


def test_a_restored_history_keeps_speeds_and_nights(tmp_path):
    backup, store = open_store(tmp_path / "backup"), open_store(tmp_path / "new")
    fill_with_walks(backup, "a", FIRST_DAY, [0.9] * 15, CARE)
    merge_history(store.db, backup.db)
    end = day_bounds(FIRST_DAY + timedelta(15), CARE)[0]
    found = trends_at(store.db, "a", CARE, end)
    assert found == trends_at(backup.db, "a", CARE, end)
    assert (found["speed_mps"]["earlier"], found["times_up"]["earlier"]) == (0.9, 1)


def test_trends_are_worked_out_for_one_wearer_a_call_until_all_have_them():
    store, summaries, wearers = Store(connect(None)), Summaries(), dict.fromkeys("abc", CARE)
    for expected in ("a", "ab", "abc"):
        found = summaries.read(store, wearers, 0.0, 1.8e9)
        assert "".join(name for name, summary in found if summary.trends) == expected
