"""Runs the installed command, on small models that the tests make."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

TREE = Path(os.environ["INSTALLED_TREE"])
ROOT = Path(__file__).parents[2]
RANDOM = np.random.default_rng(0)

Extents = Sequence[int | str] | None


def quern(*arguments: str, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    result = subprocess.run([TREE / "bin/quern", *arguments], encoding="utf-8", **options)
    assert result.returncode == status, result.stderr
    return result


def refusal(*arguments: str, status: int = 1) -> str:
    """The message of a command that must fail without printing any result."""
    result = quern(*arguments, status=status)
    assert result.stdout == ""
    return result.stderr


def output(*arguments: str, model: str = "model.onnx") -> np.ndarray:
    quern("run", model, "--output-dir=out", *arguments)
    return np.load("out/output_0.npy")


def port(name: str, shape: Extents = None, dtype: Any = np.float32) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    **weights: np.ndarray,
) -> onnx.ModelProto:
    """Also saves it as model.onnx."""
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, "model.onnx")
    return model


def identity(shape: Extents, dtype: Any = np.float32, name: str = "x") -> None:
    """A model whose output shows what the command made of its input."""
    node = helper.make_node("Identity", [name], ["y"])
    make_model([node], [port(name, shape, dtype)], [port("y", shape, dtype)])


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def network(layer: str = "conv") -> onnx.ModelProto:
    """Pooling, a convolution with its ReLU, and a softmax; x.npy suits it."""
    np.save("x.npy", floats(1, 16, 9, 9))
    nodes = [
        helper.make_node("MaxPool", ["x"], ["pooled"], "pool", kernel_shape=[2, 2]),
        helper.make_node("Conv", ["pooled", "w"], ["sums"], layer),
        helper.make_node("Relu", ["sums"], ["features"], "relu"),
        helper.make_node("Softmax", ["features"], ["y"], "softmax", axis=1),
    ]
    x = port("x", ["batch", 16, 9, 9])
    return make_model(nodes, [x], [port("y", ["batch", 8, 6, 6])], w=floats(8, 16, 3, 3) / 12)
