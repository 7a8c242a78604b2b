"""Model bundles and the back ends that run them."""

import os

# ONNX Runtime reports to its maker by default, and reads this once, as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
