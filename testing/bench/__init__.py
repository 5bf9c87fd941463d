"""Benchmarks of quern beside other runtimes; `./dev bench` runs them."""

import os
import sys

# Left alone, these libraries report their use to their makers as soon as they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
