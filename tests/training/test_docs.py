"""The manual's training commands, cut down to one epoch."""

import pytest
from typer.main import get_command

from tests.support.commands import recording_text, run
from tests.support.docs import commands, require_known
from tests.support.motion import one_after_another, thinned
from training.cli import app


def test_every_option_exists():
    assert commands("kinegate-train")
    for words in commands("kinegate-train"):
        require_known(get_command(app), words)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_every_command_runs(dataset_folder, day, tmp_path):
    for folder in ("data", "room-12"):
        (tmp_path / folder).mkdir()
    for name in ("hapt", "up-fall"):
        (tmp_path / "data" / name).symlink_to(dataset_folder(name))
    parts = [thinned(day, end=14)] * 3 + [thinned(day, start=24, end=31)] * 6
    (tmp_path / "room-12/day.csv").write_text(recording_text(one_after_another(*parts, gap_s=0.02)))
    labels = "recording,person,start,end,label\nday.csv,a,0,42,walking\nday.csv,a,42,84,standing\n"
    (tmp_path / "room-12/labels.csv").write_text(labels)
    for words in commands("kinegate-train"):
        brief = [] if words[0] in ("export", "tune") else ["--epochs", 1]
        result = run(*words, *brief, program="kinegate-train", cwd=tmp_path, timeout=900)
        assert result.returncode == 0, (words, result.stderr)
