"""Another name for onnxruntime_pybind11_state."""

from quern.capi.onnxruntime_pybind11_state import *  # noqa: F403
from quern.capi.onnxruntime_pybind11_state import __all__ as __all__
