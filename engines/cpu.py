"""The ONNX Runtime back end."""

import onnxruntime

from engines.bundle import GRAPH, MOTION, PROBABILITIES, VALID, Bundle, refusal
from engines.engine import infer_in_parts, verify
from engines.layout import Float32

# In samples. A larger batch is no faster for each window, and its memory is never given back.
_LARGEST_BATCH = 2560


class CpuEngine:
    """Runs a bundle on one thread. Refuses a graph that its manifest or probes contradict."""

    def __init__(self, bundle: Bundle) -> None:
        options = onnxruntime.SessionOptions()
        # A pool would spin between windows and cost more than these small graphs do.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(
                bundle.graph, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise refusal(bundle.folder, f"{GRAPH} does not load: {error}") from error
        self._most_windows = max(2, _LARGEST_BATCH // bundle.manifest.layout.samples)
        self._check_signature(bundle)
        verify(self, bundle)

    def infer(self, motion: Float32, valid: Float32) -> Float32:
        return infer_in_parts(self._run, motion, valid, self._most_windows)

    def close(self) -> None:
        """The session frees itself."""

    def _run(self, motion: Float32, valid: Float32) -> Float32:
        inputs = {MOTION: motion, VALID: valid}
        probabilities: Float32 = self._session.run([PROBABILITIES], inputs)[0]
        return probabilities

    def _check_signature(self, bundle: Bundle) -> None:
        found = {
            tensor.name: (tensor.type, *(n if isinstance(n, int) else "any" for n in tensor.shape))
            for tensor in (*self._session.get_inputs(), *self._session.get_outputs())
        }
        expected = {
            name: ("tensor(float)", "any", *shape)
            for name, shape in bundle.manifest.tensor_shapes.items()
        }
        for name in sorted(found | expected):
            if found.get(name) != expected.get(name):
                raise refusal(
                    bundle.folder,
                    f"{GRAPH} disagrees with the manifest: {name} is {found.get(name, 'absent')}, "
                    f"not {expected.get(name, 'absent')}. Export it again.",
                )
