"""A model that quern has compiled for one device, with the instances that run it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

from quern._device import Array, engine_for
from quern._feeds import check_complete, check_names, dense
from quern._handles import Device, Engine, Graph, Instance, Port, Program, onnx_type
from quern._interrupts import run_interruptibly
from quern._runner import Allocator, Runner
from quern._shapes import inferred_outputs, warm_up
from quern._trace import Trace
from quern.metadata import ModelMetadata, NodeArg
from quern.options import RunOptions
from quern.providers import CPU, provider_name
from quern.tied import TiedSession
from quern.values import OrtValue

_Result = TypeVar("_Result")

# A session compiles a program for each set of optional inputs that it is fed, and keeps so many.
_REMEMBERED_OVERRIDES = 16


@dataclass(frozen=True)
class _Pool:
    """A program, the inputs that it takes, and its runners that no thread is using."""

    program: Program
    inputs: list[Port]
    idle: list[Runner] = field(default_factory=list)


def _compile_pool(engine: Engine, graph: Graph, overridden: tuple[str, ...] = ()) -> _Pool:
    optional = [port for port in graph.optional_inputs if port.name in overridden]
    return _Pool(Program(engine, graph, overridden), graph.inputs + optional)


def _node_args(ports: list[Port]) -> list[NodeArg]:
    return [NodeArg(port.name, onnx_type(port.element), list(port.shape)) for port in ports]


def _watched(instance: Instance, work: Callable[[], _Result], options: RunOptions) -> _Result:
    with options._watching(instance):
        return work()


class Compiled:
    """The methods without a docstring are InferenceSession's."""

    def __init__(self, graph: Graph, options: Mapping[str, object], trace: Trace | None) -> None:
        engine = engine_for(options)
        compile_pool = partial(_compile_pool, engine, graph)
        self._graph, self._trace = graph, trace
        self._input_names = {port.name for port in graph.inputs}
        self._output_names = [port.name for port in graph.outputs]
        self._with_defaults = compile_pool()
        self._with_overrides = lru_cache(_REMEMBERED_OVERRIDES)(compile_pool)
        self.device: Device = self._with_defaults.program.device

        # The engine whose buffers can be bound. Under "auto", a program may have left its device.
        takes_buffers = self.device.target != "cpu" and self.device == engine.device
        self.device_engine = engine if takes_buffers else None

        # A GPU's kernels are built for their shapes, which takes too long to do on a guess.
        is_cpu = self.device.target == "cpu"
        self._warmed = warm_up(self._with_defaults.program) if is_cpu else None

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._graph.inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _node_args(self._graph.optional_inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._outputs)

    @cached_property
    def _outputs(self) -> list[Port]:
        return inferred_outputs(self._with_defaults.program)

    def get_providers(self) -> list[str]:
        return list(dict.fromkeys([provider_name(self.device.target), CPU]))

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self.get_providers()}

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self._graph.metadata()
        metadata.pop("onnx.opset", None)
        return ModelMetadata(
            producer_name=metadata.pop("onnx.producer_name", ""),
            graph_name=metadata.pop("onnx.graph_name", ""),
            domain=metadata.pop("onnx.domain", ""),
            description=metadata.pop("onnx.doc_string", ""),
            graph_description=metadata.pop("onnx.graph_doc_string", ""),
            version=int(metadata.pop("onnx.model_version", 0)),
            custom_metadata_map=metadata,
        )

    def end_profiling(self) -> str:
        trace, self._trace = self._trace, None
        return trace.save() if trace else ""

    def tie(self, ties: Mapping[str, str], initial: Mapping[str, Any]) -> TiedSession:
        program = self._with_defaults.program
        return TiedSession(program, self._graph, ties, initial, self._supervise)

    def run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        allocators: Mapping[str, Allocator],
    ) -> list[Any]:
        """An output that `allocators` does not name becomes a new array on the host."""
        self._with_defaults.program.check_device(self.device)
        if names:
            check_names("output", names, self._graph.outputs)
        pool = self._with_defaults if feed.keys() == self._input_names else self._pool_for(feed)
        arrays = [self._operand(feed[port.name], port) for port in pool.inputs]
        try:
            runner = pool.idle.pop()
        except IndexError:
            runner = Runner(pool.program, [port.name for port in pool.inputs], self._output_names)
        try:
            work = partial(runner.run, arrays, allocators)
            results = self._supervise(runner.instance, work, options)
        finally:
            pool.idle.append(runner)
        self._warmed = None
        return [results[name] for name in names or self._output_names]

    def _operand(self, value: Any, port: Port) -> Array:
        if isinstance(value, OrtValue):
            return value._array if self.device_engine else value.numpy()
        return dense(value, port)

    def _supervise(
        self, instance: Instance, work: Callable[[], _Result], options: RunOptions | None
    ) -> _Result:
        """Calls `work`, which runs `instance`, so that it can be cancelled and is profiled."""
        started = time.perf_counter()
        if options is not None:
            options._check_supported()
            work = partial(_watched, instance, work, options)
        result = run_interruptibly(instance, work)
        if trace := self._trace:
            trace.add(started, instance.steps())
        return result

    def _pool_for(self, feed: Mapping[str, Any]) -> _Pool:
        """Defaults that are not fed stay constants, which are folded and packed."""
        inputs, optional = self._graph.inputs, self._graph.optional_inputs
        fed = [name for name, value in feed.items() if value is not None]
        check_names("input", fed, inputs + optional)
        check_complete(fed, inputs)
        overridden = tuple(port.name for port in optional if port.name in fed)
        return self._with_overrides(overridden) if overridden else self._with_defaults
