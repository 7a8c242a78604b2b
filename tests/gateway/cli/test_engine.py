import os
import shutil
from importlib.util import find_spec
from itertools import groupby

import pytest

from tests.support.commands import activities, config_text, json_lines, refusal, run
from tests.support.motion import worn
from tests.support.servers import wait_until


def test_build_check_and_bench(gpu, day, tmp_path):
    config = tmp_path / "kinegate.toml"
    wearers = {name: worn(day, wearer=n) for n, name in enumerate("abc")}
    config.write_text(config_text(1, wearers, 'model = { cache = "plans", precision = "fp16" }'))
    built, _ = run("engine", "build", "--config", config).stdout.splitlines()
    assert built.startswith(str(tmp_path / "plans"))
    assert built.endswith("-fp16-batch4.plan")

    checked = run("engine", "check", "--config", config)
    assert (checked.returncode, len(gpu.builds)) == (0, 2)
    assert "reproduced the expected outputs" in checked.stdout

    (rows,) = json_lines(run("engine", "bench", "--runs", 3, "--json"))
    timed = [(row["batch"], row["engine"]) for row in rows if 0 < row["p50_us"] <= row["p99_us"]]
    assert (
        timed == [(batch, engine) for batch in (1, 4, 16, 64) for engine in ("cpu", "tensorrt")] * 2
    )

    gpu.fail("wrong")
    checked = run("engine", "check", "--config", config)
    assert (checked.returncode, checked.stdout) == (1, "")
    assert "expected outputs were not reproduced" in checked.stderr


def test_replay_gives_the_same_events_on_either_backend(gpu, day_file):
    on_cpu = json_lines(run("replay", day_file, "--backend", "cpu"))
    assert not gpu.builds
    assert activities(json_lines(run("replay", day_file, "--backend", "tensorrt"))) == activities(
        on_cpu
    )
    assert gpu.builds


@pytest.mark.skipif(bool(find_spec("tensorrt")), reason="TensorRT is installed here")
def test_without_tensorrt_each_command_says_so(day_file):
    for command in (("engine", "build"), ("replay", day_file, "--backend", "tensorrt")):
        assert "tensorrt is not installed" in refusal(run(*command))
    checked, timed = run("engine", "check"), run("engine", "bench", "--runs", 2)
    assert (checked.returncode, timed.returncode) == (1, 0)
    assert "tensorrt is not installed" in checked.stderr
    assert "TensorRT is not timed" in timed.stderr
    assert [line.split()[1] for line in timed.stdout.splitlines()] == ["engine", *["cpu"] * 8]


@pytest.mark.parametrize("command", ["build", "check", "bench"])
def test_a_bad_bundle_is_refused_by_name(bundle, tmp_path, command):
    folder = shutil.copytree(bundle.folder, tmp_path / "copy")
    os.truncate(folder / "model.onnx", 100)
    assert f"{folder}: model.onnx does not match" in refusal(
        run("engine", command, "--model", folder)
    )


def test_the_daemon_publishes_which_engine_serves_and_why(
    gpu, day, broker, subscribe, bluez, daemon
):
    peripherals, subscriber = worn(day, ["chest"]), subscribe()
    bluez(peripherals)
    gpu.fail("slow-build")
    running = daemon(config_text(broker.port, {"a": peripherals}))
    wait_until(lambda: subscriber.latest("wearer/a/activity") == "walking")
    gpu.mend("slow-build")
    wait_until(lambda: subscriber.latest("gateway/hall/engine").count("reproduced") == 2)
    gpu.fail("launch-error")
    wait_until(lambda: "illegal memory access" in subscriber.latest("gateway/hall/engine"))
    engines = [status["engine"] for status in subscriber.objects("gateway/hall/engine")]
    assert [engine for engine, _ in groupby(engines)] == ["cpu", "tensorrt", "cpu"]
    assert subscriber.payloads("wearer/a/activity")[-1] == "walking"
    running.process.terminate()
    assert running.process.wait(10) == 0
