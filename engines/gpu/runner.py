"""Runs a plan, on the thread that holds the CUDA context."""

from typing import Any

import numpy as np

from engines.bundle import MOTION, PROBABILITIES, VALID, Bundle
from engines.engine import EXACT_TOLERANCE, infer_in_parts, verify
from engines.errors import EngineError
from engines.gpu.cuda import Cuda
from engines.gpu.libraries import tensorrt, tensorrt_logger
from engines.gpu.options import PlanOptions, Precision
from engines.layout import Float32

TOLERANCES: dict[Precision, float] = {"fp32": EXACT_TOLERANCE, "fp16": 0.03}


class PlanRunner:
    """Call `load` before `infer`, and `close` before the CUDA layer's."""

    def __init__(self, cuda: Cuda, bundle: Bundle, options: PlanOptions) -> None:
        self._cuda, self._bundle, self._options = cuda, bundle, options
        self._runtime: Any = None
        self._engine: Any = None
        self._context: Any = None
        self._batch = 0

    def load(self, plan: bytes) -> float:
        """Returns the plan's error on the probes. Raises unless that is small."""
        self.close()
        self._runtime = tensorrt().Runtime(tensorrt_logger())
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        _check(self._engine is not None, "load the plan")
        self._context = self._engine.create_execution_context()
        _check(self._context is not None, "create an execution context")
        for name, shape in self._bundle.manifest.tensor_shapes.items():
            address = self._cuda.allocate(name, (self._options.largest_batch, *shape))
            _check(self._context.set_tensor_address(name, address), f"bind {name}")
        return self.verify()

    def verify(self) -> float:
        tolerance = TOLERANCES[self._options.precision]
        return verify(self, self._bundle, tolerance, self._options.largest_batch)

    def infer(self, motion: Float32, valid: Float32) -> Float32:
        return infer_in_parts(self._run, motion, valid, self._options.largest_batch)

    def close(self) -> None:
        # TensorRT frees each with its last reference, and in this order.
        self._context = None
        self._engine = None
        self._runtime = None
        self._batch = 0

    def _run(self, motion: Float32, valid: Float32) -> Float32:
        cuda, batch = self._cuda, len(motion)
        for name, rows in ((MOTION, motion), (VALID, valid)):
            if batch != self._batch:
                _check(self._context.set_input_shape(name, rows.shape), f"take {name} {rows.shape}")
            cuda.upload(name, rows)
        self._batch = batch
        # If the plan writes nothing, the last answer must not pass for this one.
        cuda.upload(PROBABILITIES, np.full((batch, 1), np.nan, np.float32))
        _check(self._context.execute_async_v3(cuda.stream.handle), "run the plan")
        probabilities = cuda.download(PROBABILITIES, batch)
        _check(bool((np.abs(probabilities.sum(axis=1) - 1) < 0.05).all()), "give probabilities")
        return probabilities


def _check(succeeded: bool, action: str) -> None:
    if not succeeded:
        raise EngineError(f"TensorRT failed to {action}.")
