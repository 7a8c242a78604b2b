"""NVIDIA's TensorRT for RTX under the name `tensorrt`. It builds real plans with no GPU."""

import sys

import tensorrt_rtx_bindings

sys.modules[__name__] = tensorrt_rtx_bindings
