"""The modules of ONNX Runtime's `capi` that libraries import, mostly for its exceptions."""

from quern.capi import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
