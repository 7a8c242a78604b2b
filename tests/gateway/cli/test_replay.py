import subprocess
import sys

from tests.support.commands import activities, json_lines, refusal, run


def test_a_recording_becomes_events(day_file):
    events = json_lines(run("replay", day_file))
    assert activities(events)[:5] == ["walking", "standing", "sitting", "walking", "lying"]
    assert [round(e["t"]) for e in events if e["event_type"] == "fall"] == [43]
    first = events[0]
    assert set(first) == {
        "schema",
        "id",
        "wearer",
        "event_type",
        "time",
        "t",
        "activity",
        "confidence",
    }
    assert first["time"] == f"1970-01-01T00:00:{first['t']:06.3f}Z"


def test_a_missing_file_or_model_gives_one_clear_message(day_file, tmp_path):
    assert "absent.csv: No such file" in refusal(run("replay", tmp_path / "absent.csv"))
    assert "Is a directory" in refusal(run("replay", tmp_path))
    assert "cannot read manifest.json" in refusal(run("replay", day_file, "--model", tmp_path))


def test_help_loads_no_heavy_library():
    check = "import sys, gateway.cli.app; print({'numpy', 'bleak', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_a_bundle_takes_the_place_of_the_shipped_one_of_its_kind(day_file, bundles):
    falls = ("--model", bundles.falls.folder)
    assert "walking" in activities(json_lines(run("replay", day_file, *falls)))
    assert "one fall detector at most" in refusal(run("replay", day_file, *falls, *falls))
