"""Tests that need real NVIDIA hardware. Each runs in its own process, to prove a clean exit too."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from engines.bundle import SHIPPED
from tests.support.commands import activities, json_lines, run

# A small kernel stands in for the plan, on a thread as in the daemon.
KERNEL_RUN = """
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
import numpy as np
from pycuda.compiler import SourceModule
from engines.gpu.cuda import Cuda

def double_on_the_gpu(cuda):
    source = "__global__ void twice(float *x, float *y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }"
    kernel = SourceModule(source).get_function("twice")
    addresses = [np.uintp(cuda.allocate(name, (4, 8))) for name in "xy"]
    for batch in (4, 1, 3):
        rows = np.random.default_rng(batch).random((batch, 8), np.float32)
        cuda.upload("x", rows)
        kernel(*addresses, block=(rows.size, 1, 1), stream=cuda.stream)
        np.testing.assert_array_equal(cuda.download("y", batch), 2 * rows)

def work():
    with closing(Cuda(mapped=sys.argv[1] == "mapped")) as cuda:
        double_on_the_gpu(cuda)

ThreadPoolExecutor(1).submit(work).result()
"""


def python(*arguments):
    return subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True)


@pytest.fixture
def real_gpu():
    if not find_spec("pycuda"):
        pytest.skip("pycuda is not installed")
    probe = python("import pycuda.driver as d; d.init(); d.Device(0)")
    if probe.returncode:
        pytest.skip(f"no usable GPU: {probe.stderr.splitlines()[-1]}")


@pytest.fixture
def board(request):
    if not find_spec("tensorrt"):
        pytest.skip("TensorRT is not installed; this test is for a Jetson")
    request.getfixturevalue("real_gpu")


@pytest.mark.gpu
@pytest.mark.parametrize("buffers", ["mapped", "copied"])
def test_the_cuda_layer_runs_a_kernel_and_exits_cleanly(real_gpu, buffers):
    result = python(KERNEL_RUN, buffers)
    assert result.returncode == 0, result.stderr
    assert "PyCUDA" not in result.stderr


@pytest.mark.tensorrt
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda path: path.name)
def test_a_real_plan_builds_is_proven_and_is_timed(board, folder, precision):
    target = ("--model", folder, "--precision", precision)
    for command in ("build", "check"):
        result = run("engine", command, *target, timeout=1800)
        assert result.returncode == 0, result.stderr
    (rows,) = json_lines(run("engine", "bench", *target, "--runs", 20, "--json", timeout=1800))
    assert [row["batch"] for row in rows if row["engine"] == "tensorrt"] == [1, 4, 16, 64]


@pytest.mark.tensorrt
@pytest.mark.timeout(3600)
def test_a_real_plan_tells_the_same_story_as_the_cpu(board, day_file):
    on_gpu = json_lines(run("replay", day_file, "--backend", "tensorrt", timeout=1800))
    assert activities(on_gpu) == activities(json_lines(run("replay", day_file)))
