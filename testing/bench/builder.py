"""Writes ONNX graphs as exporters do, with seeded random weights that keep activations near 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Feed = dict[str, np.ndarray]


@dataclass(frozen=True)
class Network:
    model: onnx.ModelProto
    feed: Feed

    def save(self, path: Path) -> Path:
        path.unlink(missing_ok=True)  # A runtime may still be reading the old file.
        onnx.save(self.model, path)
        return path


@dataclass(frozen=True)
class Value:
    """A tensor in the graph, with the length of the axis that the next layer's weights span."""

    name: str
    channels: int = 0


class Builder:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self._graph = onnx.GraphProto(name="bench")
        self._feed: Feed = {}

    def normal(self, shape: Sequence[int], deviation: float = 1) -> np.ndarray:
        return self.random.standard_normal(shape, np.float32) * np.float32(deviation)

    def input(self, name: str, data: np.ndarray) -> Value:
        element = helper.np_dtype_to_tensor_dtype(data.dtype)
        self._graph.input.append(helper.make_tensor_value_info(name, element, data.shape))
        self._feed[name] = data
        return Value(name, data.shape[1])

    def image(self, channels: int, side: int, batch: int = 1) -> Value:
        return self.input("input", self.normal((batch, channels, side, side)))

    def constant(self, data: Any) -> Value:
        """Floats become float32, and integers int64."""
        array = np.asarray(data)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return Value(name)

    def node(self, op: str, inputs: Sequence[Any], outputs: int, **attributes: Any) -> list[str]:
        """An input is a Value, a constant's data, or None to leave it out."""
        values = [x if x is None or isinstance(x, Value) else self.constant(x) for x in inputs]
        name = f"{op}_{len(self._graph.node)}"
        results = [f"{name}_output_{i}" for i in range(outputs)]
        names = [value.name if value else "" for value in values]
        self._graph.node.append(helper.make_node(op, names, results, name, **attributes))
        return results

    def op(self, op: str, *inputs: Any, channels: int = 0, **attributes: Any) -> Value:
        """Adds a node with one output, which by default has its first input's channels."""
        (name,) = self.node(op, inputs, 1, **attributes)
        return Value(name, channels or getattr(inputs[0], "channels", 0))

    def conv(
        self,
        x: Value,
        channels: int,
        kernel: int,
        stride: int = 1,
        groups: int = 1,
        gain: float = 2,
        rank: int = 2,
    ) -> Value:
        """A padded convolution with its batch norm folded in. It scales variance by `gain`."""
        shape = (channels, x.channels // groups, *[kernel] * rank)
        return self.op(
            "Conv",
            x,
            self.normal(shape, math.sqrt(gain / math.prod(shape[1:]))),
            self.normal((channels,), 0.05),
            channels=channels,
            kernel_shape=[kernel] * rank,
            strides=[stride] * rank,
            pads=[kernel // 2] * 2 * rank,
            group=groups,
        )

    def linear(self, x: Value, channels: int) -> Value:
        weights = self.normal((x.channels, channels), x.channels**-0.5)
        product = self.op("MatMul", x, weights)
        return self.op("Add", self.normal((channels,), 0.05), product, channels=channels)

    def max_pool(self, x: Value, kernel: int, stride: int, pad: int = 0) -> Value:
        return self.op(
            "MaxPool", x, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[pad] * 4
        )

    def concat(self, *parts: Value) -> Value:
        return self.op("Concat", *parts, channels=sum(part.channels for part in parts), axis=1)

    def relu(self, x: Value) -> Value:
        return self.op("Relu", x)

    def silu(self, x: Value) -> Value:
        return self.op("Mul", x, self.op("Sigmoid", x))

    def finish(self, *outputs: Value) -> Network:
        self._graph.output.extend(onnx.ValueInfoProto(name=output.name) for output in outputs)
        model = helper.make_model(
            self._graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
        )
        return Network(onnx.shape_inference.infer_shapes(model, strict_mode=True), self._feed)
