"""The benchmark networks as PyTorch modules, timed on an NVIDIA GPU."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import fx
from torch.nn import functional

from testing.bench.builder import Network
from testing.bench.sequence_networks import HEADS
from testing.bench.timing import median_ms


def _call(op: str, x: list[Any], attributes: dict[str, Any]) -> Any:
    """What a PyTorch user writes for an operator, in the forms that the networks use."""
    stride, padding = attributes.get("strides", 1), attributes.get("pads", [0, 0])[:2]
    match op:
        case "Conv":
            groups = attributes.get("group", 1)
            return functional.conv2d(*x, stride=stride, padding=padding, groups=groups)
        case "BatchNormalization":
            return functional.batch_norm(x[0], x[3], x[4], x[1], x[2], eps=attributes["epsilon"])
        case "MaxPool":
            return functional.max_pool2d(x[0], attributes["kernel_shape"], stride, padding)
        case "GlobalAveragePool":
            return functional.adaptive_avg_pool2d(x[0], 1)
        case "Resize":
            return functional.interpolate(x[0], scale_factor=x[2][2:])
        case "Concat":
            return torch.cat(x, attributes["axis"])
        case "Flatten":
            return torch.flatten(x[0], 1)
    return {
        "Add": torch.add,
        "Clip": torch.clamp,
        "Gemm": functional.linear,
        "MatMul": torch.matmul,
        "Relu": torch.relu,
        "Sign": torch.sign,
    }[op](*x)


def to_module(model: onnx.ModelProto) -> torch.nn.Module:
    """Has one output. Small constants, which are bounds and scales, become Python's numbers."""
    root, graph = torch.nn.Module(), fx.Graph()
    tracer = fx.proxy.GraphAppendingTracer(graph)
    values: dict[str, Any] = {"": None}
    for value in model.graph.input:
        values[value.name] = fx.Proxy(graph.placeholder(f"{value.name}_tensor"), tracer)
    biases = {node.input[-1] for node in model.graph.node if node.op_type == "Conv"}
    for constant in model.graph.initializer:
        array = numpy_helper.to_array(constant)
        if array.size <= 4 and constant.name not in biases:
            values[constant.name] = array.tolist()
        else:
            root.register_buffer(constant.name, torch.tensor(array))
            values[constant.name] = fx.Proxy(graph.get_attr(constant.name), tracer)
    for node in model.graph.node:
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        inputs = [values[name] for name in node.input]
        values[node.output[0]] = _call(node.op_type, inputs, attributes)
    graph.output(values[model.graph.output[0].name].node)
    return fx.GraphModule(root, graph).eval()


class EncoderLayer(torch.nn.Module):
    """As PyTorch users write it: one product for queries, keys and values; fused attention."""

    def __init__(self, tensors: Iterator[torch.Tensor]) -> None:
        """Takes its weights and biases in the order in which the ONNX model reads them."""
        super().__init__()

        def take(count: int) -> list[torch.Tensor]:
            return [next(tensors).t().contiguous() for _ in range(count)]

        projections = take(6)
        joined = [torch.cat(projections[0::2]), torch.cat(projections[1::2])]
        self.project, self.merge, self.first_norm, self.widen, self.narrow, self.second_norm = (
            torch.nn.ParameterList(pair) for pair in [joined, *(take(2) for _ in range(5))]
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        def norm(y: torch.Tensor, parameters: torch.nn.ParameterList) -> torch.Tensor:
            return functional.layer_norm(y, y.shape[-1:], parameters[0], parameters[1], 1e-12)

        def linear(y: torch.Tensor, parameters: torch.nn.ParameterList) -> torch.Tensor:
            return functional.linear(y, parameters[0], parameters[1])

        q, k, v = linear(x, self.project).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = norm(linear(mixed, self.merge) + x, self.first_norm)
        hidden = functional.gelu(linear(x, self.widen))
        return norm(linear(hidden, self.narrow) + x, self.second_norm)


def to_encoder(model: onnx.ModelProto) -> torch.nn.Module:
    arrays = map(numpy_helper.to_array, model.graph.initializer)
    tensors = iter([torch.tensor(a) for a in arrays if a.dtype == np.float32 and a.ndim > 0])
    layers = [EncoderLayer(tensors) for node in model.graph.node if node.op_type == "Softmax"]
    return torch.nn.Sequential(*layers).eval()


def _replay_ms(function: Callable[..., torch.Tensor], inputs: list[torch.Tensor]) -> float:
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            function(*inputs)  # cuDNN searches, and the compiler compiles.
    stream.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function(*inputs)

    def replay() -> None:
        graph.replay()
        torch.cuda.synchronize()

    return median_ms(replay)


def _load(network: Network, precision: str) -> tuple[torch.nn.Module, list[torch.Tensor]]:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    attends = any(node.op_type == "Softmax" for node in network.model.graph.node)
    module = (to_encoder if attends else to_module)(network.model).cuda()
    inputs = [torch.tensor(array).cuda() for array in network.feed.values()]
    if precision == "f16":
        layout = torch.preserve_format if attends else torch.channels_last
        module = module.to(dtype=torch.float16, memory_format=layout)
        inputs = [x.to(dtype=torch.float16, memory_format=layout) for x in inputs]
    return module, inputs


def _compiled(module: torch.nn.Module) -> Callable[..., torch.Tensor]:
    """What the compiler finds by timing is not cached, since `precompile` shares the GPU."""
    torch.compiler.reset()
    return torch.compile(module, dynamic=False, options={"autotune_local_cache": False})


@torch.no_grad()
def precompile(make: Callable[[], Network], precision: str) -> None:
    """Fills the compiler's cache on disk. Several processes may do so at once."""
    module, inputs = _load(make(), precision)
    _compiled(module)(*inputs)


@torch.no_grad()
def measure(network: Network, precision: str, try_compiler: bool) -> tuple[np.ndarray, float]:
    """Returns the float32 output, and the best time at the given precision."""
    torch.backends.cudnn.benchmark = True
    module, inputs = _load(network, "f32")
    expected = module(*inputs).cpu().numpy()
    if precision != "f32":
        module, inputs = _load(network, precision)
    variants = [module, _compiled(module)] if try_compiler else [module]
    return expected, min(_replay_ms(variant, inputs) for variant in variants)
