import pytest

from gateway.recognition.bed_rest import BedRest
from gateway.recognition.posture import PostureMemory

TOSS_UP = {"sitting": 0.4, "standing": 0.5, "walking": 0.1}


def best(chances):
    return max(chances, key=chances.get)


def after_sitting_down():
    memory = PostureMemory()
    during = memory.weigh({"sitting_down": 0.8, "sitting": 0.0, "standing": 0.1, "walking": 0.1})
    assert (best(during), sum(during.values())) == ("sitting", pytest.approx(1))
    assert "sitting_down" not in during
    return memory


def test_sitting_down_settles_a_toss_up_and_leaves_other_activities_alone():
    weighed = after_sitting_down().weigh(TOSS_UP)
    assert (best(weighed), weighed["walking"]) == ("sitting", 0.1)
    assert sum(weighed.values()) == pytest.approx(1)


def test_clear_evidence_outweighs_the_memory():
    assert best(after_sitting_down().weigh({"sitting": 0.05, "standing": 0.95})) == "standing"


def test_walking_clears_the_memory():
    memory = after_sitting_down()
    memory.weigh({"sitting": 0.0, "standing": 0.1, "walking": 0.9})
    assert memory.weigh(TOSS_UP) == TOSS_UP


def test_someone_who_was_clearly_seated_sits_through_a_toss_up():
    def after(windows):
        memory = PostureMemory()
        for _ in range(windows):
            memory.weigh({"sitting": 0.8, "standing": 0.2})
        return best(memory.weigh(TOSS_UP))

    assert (after(2), after(10)) == ("standing", "sitting")


def test_by_day_a_quiet_wrist_is_in_bed_only_after_longer_than_an_exam_is_sat_still():
    bed_rest, in_bed = BedRest(), []
    for _ in range(100 * 60):
        bed_rest.see(1.0, since_moved_s=60.0, activity=None, night=False)
        in_bed.append(bed_rest.in_bed)
    assert (in_bed[85 * 60], in_bed[-1]) == (False, True)
