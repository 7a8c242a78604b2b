"""The product's builder with NVIDIA's real one: TensorRT for RTX, which needs no GPU."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from engines.bundle import SHIPPED, Bundle
from engines.gpu.builder import half_precision
from engines.gpu.runner import TOLERANCES
from tests.support.commands import run
from tests.support.gpu import rtx_environment

shipped = pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda path: path.name)


@shipped
def test_a_shipped_bundle_builds_in_both_precisions(folder, tmp_path):
    for precision in TOLERANCES:
        arguments = ("engine", "build", "--model", folder, "--precision", precision)
        result = run(*arguments, env=rtx_environment(tmp_path))
        assert result.returncode == 0, result.stderr
        assert Path(result.stdout.strip()).stat().st_size > 10_000


@shipped
def test_a_shipped_bundle_keeps_its_answers_in_true_half_precision(folder):
    bundle = Bundle.load(folder)
    model = onnx.load_from_string(half_precision(bundle.graph))
    onnx.checker.check_model(model, full_check=True)
    assert onnx.TensorProto.FLOAT not in {weights.data_type for weights in model.graph.initializer}
    motion, valid, expected = bundle.probes
    (found,) = ReferenceEvaluator(model).run(None, {"motion": motion, "valid": valid})
    np.testing.assert_allclose(found, expected, atol=TOLERANCES["fp16"])
