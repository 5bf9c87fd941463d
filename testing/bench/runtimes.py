"""Each runtime at its best settings, by default in true float32, with its tensors bound beforehand.

Each is imported only by the process that uses it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from testing.bench.builder import Feed

if TYPE_CHECKING:
    from quern._handles import Instance


@dataclass(frozen=True)
class Loaded:
    run: Callable[[], object]
    outputs: Callable[[], list[np.ndarray]]


def bind_quern(model: Path, feed: Feed, **options: object) -> tuple["Instance", list[str]]:
    """Returns an instance that borrows the feed, and the names of its outputs."""
    from quern._handles import Engine, Graph, Instance, Program

    graph = Graph(model)
    instance = Instance(Program(Engine(**options), graph))
    for name, array in feed.items():
        instance.set_input(name, array)
    return instance, [port.name for port in graph.outputs]


def load_quern(model: Path, feed: Feed, **options: object) -> Loaded:
    instance, names = bind_quern(model, feed, **options)
    return Loaded(instance.run, lambda: [instance.copy_output(name) for name in names])


def onnxruntime_session(model: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def load_onnxruntime(model: Path, feed: Feed, threads: int) -> Loaded:
    return bind_onnxruntime(onnxruntime_session(model, threads), feed)


def bind_onnxruntime(session: Any, feed: Feed) -> Loaded:
    binding = session.io_binding()
    for name, array in feed.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return Loaded(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)


def openvino_model(model: Path, threads: int, precision: str = "f32") -> Any:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,  # By default it takes bf16 where the CPU has it.
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # Or it may start fewer threads than it is allowed.
    }
    return openvino.Core().compile_model(model, "CPU", settings)


def load_openvino(model: Path, feed: Feed, threads: int, precision: str = "f32") -> Loaded:
    import openvino

    request = openvino_model(model, threads, precision).create_infer_request()
    for name, array in feed.items():
        request.set_tensor(name, openvino.Tensor(array))
    return Loaded(
        lambda: request.infer(share_outputs=True),
        lambda: [tensor.data.copy() for tensor in request.output_tensors],
    )


QUERN = "quern"
LOADERS: dict[str, Callable[..., Loaded]] = {
    QUERN: load_quern,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
}
PEERS = [name for name in LOADERS if name != QUERN]
