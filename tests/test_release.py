"""What users install, outside the checkout. Needs a package index, and Python 3.10 and 3.12."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

PROJECT = Path(__file__).parents[1]


def output(*command, folder):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    command = list(map(str, command))
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def python_of(version):
    root = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    found = max(root.glob(f"versions/{version}.*/bin/python"), default=None)
    return found or shutil.which(f"python{version}") or pytest.skip(f"no Python {version}")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", PROJECT, folder=folder)
    return next(folder.glob("kinegate-*.whl"))


@pytest.mark.parametrize(
    ("version", "source", "numpy"),
    [
        ("3.10", "wheel", "1.26"),
        ("3.10", "git", "2"),
        ("3.12", "wheel", "2"),
        ("3.12", "git", "1.26"),
    ],
)
def test_it_installs_without_torch_and_runs_the_demo(
    wheel, day_file, tmp_path, version, source, numpy
):
    url = wheel.as_uri() if source == "wheel" else f"git+file://localhost{PROJECT}"
    output(python_of(version), "-m", "venv", "venv", folder=tmp_path)
    pip, kinegate = (tmp_path / "venv/bin" / name for name in ("pip", "kinegate"))
    output(pip, "install", "-q", f"kinegate[demo] @ {url}", f"numpy=={numpy}.*", folder=tmp_path)
    assert "torch" not in output(pip, "freeze", folder=tmp_path)
    demo = output(kinegate, "demo", "--seconds", 5, "--json", folder=tmp_path)
    assert json.loads(demo.splitlines()[0])["activity"] == "walking"
    assert '"event_type": "fall"' in output(kinegate, "replay", day_file, folder=tmp_path)
    shutil.copy(PROJECT / "systemd/kinegate.toml", tmp_path)
    pages = output(kinegate, "report", "--config", "kinegate.toml", folder=tmp_path)
    assert pages.split() == ["kinegate-room-12.html", "kinegate-room-14.html"]


def test_the_base_install_is_all_wheels_on_jetpack_6(wheel, tmp_path):
    platforms = [f"--platform=manylinux_2_{glibc}_aarch64" for glibc in range(17, 36)]
    command = (
        "-m pip install -q --dry-run --ignore-installed --only-binary=:all: --target=x --report -"
    )
    report = output(
        python_of("3.10"),
        *command.split(),
        *platforms,
        "--platform=manylinux2014_aarch64",
        wheel,
        folder=tmp_path,
    )
    files = [each["download_info"]["url"] for each in json.loads(report)["install"]]
    assert any("onnxruntime" in file and "aarch64" in file for file in files)
    assert all("aarch64" in file or "none-any" in file for file in files)
