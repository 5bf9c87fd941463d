"""Small models, and sessions of ONNX Runtime with and without the provider."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

import quern

PROVIDER = "QuernExecutionProvider"
ort.register_execution_provider_library(PROVIDER, quern.ort_provider_path())

Model = onnx.ModelProto | Path

RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def parse(graph: str, **initializers: np.ndarray | onnx.TensorProto) -> onnx.ModelProto:
    """Reads a graph in ONNX's textual syntax, from its list of inputs on."""
    opsets = '["" : 21, "ai.onnx.ml" : 3, "com.microsoft" : 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> test {graph}")
    for name, value in initializers.items():
        tensor = (
            value if isinstance(value, onnx.TensorProto) else onnx.numpy_helper.from_array(value)
        )
        tensor.name = name
        model.graph.initializer.append(tensor)
    return model


def session_options(threads: int = 1) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return options


def _create(model: Model, options: ort.SessionOptions) -> ort.InferenceSession:
    source = model if isinstance(model, Path) else model.SerializeToString()
    # By default, a session that fails starts again on ONNX Runtime's own provider.
    return ort.InferenceSession(source, options, enable_fallback=0)


def without_quern(model: Model) -> ort.InferenceSession:
    return _create(model, session_options())


def with_quern(
    model: Model, options: ort.SessionOptions | None = None, **provider_options: str
) -> ort.InferenceSession:
    options = options or session_options()
    devices = [device for device in ort.get_ep_devices() if device.ep_name == PROVIDER]
    options.add_provider_for_devices(devices, provider_options)
    return _create(model, options)


def parts(session: ort.InferenceSession) -> list[list[str]]:
    """The sorted operators of each part that quern has taken."""
    return [
        sorted(node.op_type for node in part.get_nodes())
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == PROVIDER
    ]


def is_whole(session: ort.InferenceSession) -> bool:
    return {part.ep_name for part in session.get_provider_graph_assignment_info()} <= {PROVIDER}


def check(session: ort.InferenceSession, model: Model, feed: dict[str, Any]) -> None:
    """The session gives what ONNX Runtime alone does."""
    expected = without_quern(model).run(None, feed)
    for found, right in zip(session.run(None, feed), expected, strict=True):
        if isinstance(right, np.ndarray) and right.dtype.kind == "f":
            tolerance = 1e-4 * np.abs(right).max(initial=0)
            np.testing.assert_allclose(found, right, rtol=0, atol=tolerance, strict=True)
        else:
            np.testing.assert_equal(found, right)
