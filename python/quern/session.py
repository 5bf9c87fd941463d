"""InferenceSession, as scripts written for ONNX Runtime know it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from quern._feeds import check_complete, check_names, dense
from quern._handles import Device, Engine, Graph, Instance, Port, Program
from quern._interrupts import run_interruptibly
from quern._runner import Runner
from quern._trace import Trace
from quern.options import RunOptions, SessionOptions
from quern.providers import CPU, Provider, choose, provider_name
from quern.tied import TiedSession

_Result = TypeVar("_Result")

_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}

# A session compiles a program for each set of optional inputs that it is fed, and keeps so many.
_REMEMBERED_OVERRIDES = 16


@dataclass(frozen=True)
class NodeArg:
    """An input or output. An extent that may vary is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""


@dataclass(frozen=True)
class _Pool:
    """A program, the inputs that it takes, and its runners that no thread is using."""

    program: Program
    inputs: list[Port]
    idle: list[Runner] = field(default_factory=list)


def _compile_pool(engine: Engine, graph: Graph, overridden: tuple[str, ...] = ()) -> _Pool:
    optional = [port for port in graph.optional_inputs if port.name in overridden]
    return _Pool(Program(engine, graph, overridden), graph.inputs + optional)


def _node_arg(port: Port) -> NodeArg:
    element = _ONNX_TYPE_NAMES.get(port.element, port.element)
    return NodeArg(port.name, f"tensor({element})", list(port.shape))


def _watched(instance: Instance, work: Callable[[], _Result], options: RunOptions) -> _Result:
    with options._watching(instance):
        return work()


class InferenceSession:
    """A model, ready to run. Threads may share it, and it pickles as its model and options.

    Keywords are engine options, such as `target="opencl"`, `threads=2` or `fallback=False`. They
    take precedence over `sess_options` and `providers`.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **engine_options: object,
    ) -> None:
        self._session_options = settings = sess_options or SessionOptions()
        self._model = (
            bytes(path_or_bytes)
            if isinstance(path_or_bytes, bytes | bytearray | memoryview)
            else Path(path_or_bytes).absolute()
        )
        self._graph = Graph(self._model)
        self._input_names = {port.name for port in self._graph.inputs}
        self._outputs = [port.name for port in self._graph.outputs]
        self._trace = Trace(settings.profile_file_prefix) if settings.enable_profiling else None
        self._compile(
            {
                "threads": settings.intra_op_num_threads or None,
                "profile": settings.enable_profiling or None,
                **({} if "target" in engine_options else choose(providers or [], provider_options)),
                **engine_options,
            }
        )

    def _compile(self, options: dict[str, object]) -> None:
        compile_pool = partial(_compile_pool, Engine(**options), self._graph)
        self._with_defaults = compile_pool()
        self._with_overrides = lru_cache(_REMEMBERED_OVERRIDES)(compile_pool)
        self._options = options

    def __reduce__(self) -> tuple[Any, ...]:
        keywords: dict[str, Any] = self._options
        return partial(InferenceSession, **keywords), (self._model, self._session_options)

    @property
    def device(self) -> Device:
        return self._with_defaults.program.device

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._graph.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default, and so may be left out of a feed."""
        return [_node_arg(port) for port in self._graph.optional_inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._graph.outputs]

    def get_providers(self) -> list[str]:
        return list(dict.fromkeys([provider_name(self.device.target), CPU]))

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self.get_providers()}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Compiles the model anew, for another device. No run may be under way."""
        chosen = choose(providers or [], provider_options)
        self._compile({**self._options, "target": None, "device": None, **chosen})

    def end_profiling(self) -> str:
        """Writes the trace that `enable_profiling` asked for, and returns its file's name."""
        trace, self._trace = self._trace, None
        return trace.save() if trace else ""

    def get_session_options(self) -> SessionOptions:
        return self._session_options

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

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[np.ndarray]:
        """Returns the named outputs, or all of them, as arrays that belong to the caller."""
        self._with_defaults.program.check_device()
        if output_names:
            check_names("output", output_names, self._graph.outputs)
        pool = self._pool_for(input_feed)
        feed = {port.name: dense(input_feed[port.name], port) for port in pool.inputs}
        try:
            runner = pool.idle.pop()
        except IndexError:
            runner = Runner(pool.program, list(feed), self._outputs)
        try:
            results = self._supervise(runner.instance, partial(runner.run, feed), run_options)
        finally:
            pool.idle.append(runner)
        return [results[name] for name in output_names or self._outputs]

    def tie(self, ties: Mapping[str, str], initial: Mapping[str, Any] | None = None) -> TiedSession:
        """Starts a series of runs, in which each output in `ties` is the next run's input.

        `initial` has those inputs' first values. One of a fixed shape may be left out, for zeros.
        """
        program = self._with_defaults.program
        return TiedSession(program, self._graph, ties, initial or {}, self._supervise)

    def _supervise(
        self, instance: Instance, work: Callable[[], _Result], options: RunOptions | None
    ) -> _Result:
        """Calls `work`, which runs `instance`, so that it can be cancelled and is profiled."""
        started = time.perf_counter()
        if options is not None:
            work = partial(_watched, instance, work, options)
        result = run_interruptibly(instance, work)
        if trace := self._trace:
            trace.add(started, instance.steps())
        return result

    def _pool_for(self, feed: Mapping[str, Any]) -> _Pool:
        """Defaults that are not fed stay constants, which are folded and packed."""
        if feed.keys() == self._input_names:
            return self._with_defaults
        inputs, optional = self._graph.inputs, self._graph.optional_inputs
        check_names("input", feed, inputs + optional)
        check_complete(feed, inputs)
        return self._with_overrides(tuple(port.name for port in optional if port.name in feed))
