"""The C API's objects, released when Python drops them, with NumPy arrays for tensors."""

import ctypes
import functools
import importlib
import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quern import _abi, errors
from quern._abi import decode, encode

# The types that are numbered as in ONNX; NumPy gives them the same names.
_TYPE_NAMES = {code: decode(_abi.type_name(code)) for code in (*range(1, 8), *range(9, 14), 16)}
TYPE_CODES = {name: code for code, name in _TYPE_NAMES.items()}
_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}

Model = bytes | str | os.PathLike[str]

_Empty = Callable[[tuple[int, ...], np.dtype], np.ndarray]


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype


@dataclass(frozen=True)
class Device:
    target: str
    name: str
    platform: str
    driver: str
    kind: str


@dataclass(frozen=True)
class Port:
    name: str
    element: str
    shape: list[int | str | None]
    has_rank: bool = True  # Otherwise the shape is empty.


@dataclass(frozen=True)
class Step:
    name: str
    ops: str
    target: str
    implementation: str
    operations: float
    bytes: float
    start_us: float
    duration_us: float


class Handle:
    def __init__(self, create: Any, release: Any, *arguments: object) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        create(*arguments, ctypes.byref(self._as_parameter_))
        self._pid = os.getpid()
        # At exit other threads may still be running, and drivers may be gone.
        weakref.finalize(self, _release, release, self._as_parameter_, self._pid).atexit = False

    def check_device(self, device: Device) -> None:
        if device.target != "cpu" and os.getpid() != self._pid:
            raise errors.QuernError(
                f"the {device.target} device belongs to the process that this one was forked "
                "from; start workers with multiprocessing's 'spawn' method"
            )

    def _each(self, get: Callable[[object, int], Any]) -> Iterator[Any]:
        for index in itertools.count():
            item = get(self, index)
            if not item and item != b"":
                return
            yield item


def _release(release: Any, handle: ctypes.c_void_p, pid: int) -> None:
    if os.getpid() == pid:  # A forked child has neither the driver's threads nor its device.
        release(handle)


def _device(info: Any) -> Device:
    texts = map(decode, (info.target, info.name, info.platform, info.driver))
    return Device(*texts, kind=_abi.DEVICE_KINDS[info.kind])  # type: ignore[misc]


class Options(Handle):
    def __init__(self, options: Mapping[str, object]) -> None:
        super().__init__(_abi.options_create, _abi.options_release)
        for name, value in options.items():
            if value is not None:
                text = str(value).lower() if isinstance(value, bool) else str(value)
                _abi.options_set(self, encode(name), encode(text))


def devices() -> list[Device]:
    """The usable devices of every target. Asking loads their drivers."""
    found = Handle(_abi.devices_list, _abi.devices_release, None)
    return [_device(info.contents) for info in found._each(_abi.devices_at)]


class Engine(Handle):
    def __init__(self, **options: object) -> None:
        super().__init__(_abi.engine_create, _abi.engine_release, Options(options))
        self.device = _device(_abi.engine_device(self).contents)


class Buffer(Handle):
    """Memory on an engine's device. It is copied to and from dense arrays, from its start."""

    def __init__(self, engine: Engine, size: int) -> None:
        super().__init__(_abi.buffer_create, _abi.buffer_release, engine, max(size, 1))
        self.engine, self.size = engine, size

    def write(self, source: np.ndarray) -> None:
        self.check_device(self.engine.device)
        _abi.buffer_write(self, 0, source.ctypes.data, source.nbytes)

    def read(self, destination: np.ndarray) -> np.ndarray:
        self.check_device(self.engine.device)
        _abi.buffer_read(self, 0, destination.ctypes.data, destination.nbytes)
        return destination


def _port(port: Any) -> Port:
    shape = [
        port.shape[axis] if port.shape[axis] >= 0 else decode(port.dim_names[axis]) or None
        for axis in range(port.rank)
    ]
    return Port(decode(port.name), decode(_abi.type_name(port.type)), shape, port.rank >= 0)


def _list_of(kind: Any, items: Iterable[object]) -> Any:
    listed = list(items)
    return (kind * len(listed))(*listed)


class Builder(Handle):
    """Values are numbers. A call that fails says so only when the graph is made."""

    OPEN = -1  # Given for an input of an imported graph, it leaves that an input.

    def __init__(self) -> None:
        super().__init__(_abi.builder_create, _abi.builder_release, None)
        self.imported: list[Graph] = []

    def input(self, port: Port) -> int:
        shape = _list_of(ctypes.c_int64, (e if isinstance(e, int) else -1 for e in port.shape))
        code = TYPE_CODES.get(port.element, 0)
        return _abi.builder_input(self, encode(port.name), code, len(shape), shape)

    def ints(self, *numbers: int) -> int:
        return _abi.builder_ints(self, len(numbers), _list_of(ctypes.c_int64, numbers))

    def op(self, op: str, *inputs: int, attributes: str = "") -> int:
        values = _list_of(ctypes.c_int32, inputs)
        return _abi.builder_op(self, encode(op), len(values), values, encode(attributes))

    def add_graph(self, graph: "Graph", inputs: Iterable[int]) -> list[int]:
        outputs = (ctypes.c_int32 * len(graph.outputs))()
        _abi.builder_import(self, graph, _list_of(ctypes.c_int32, inputs), outputs)
        self.imported.append(graph)
        return list(outputs)

    def output(self, name: str, value: int) -> None:
        _abi.builder_output(self, encode(name), value)


class Graph(Handle):
    def __init__(
        self,
        source: Model | Builder,
        folder: str | None = None,
        initializers: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """`folder` has the external weights of a model in memory. `initializers` are dense."""
        given = dict(initializers or {})
        self._borrowed: object = given
        tensors = [describe(name, array) for name, array in given.items()]
        args = _abi.LoadArgs(
            ctypes.sizeof(_abi.LoadArgs),
            folder=None if folder is None else encode(folder),
            initializer_count=len(given),
            initializer_names=_list_of(ctypes.c_char_p, map(encode, given)),
            initializer_values=_list_of(ctypes.POINTER(_abi.Tensor), map(ctypes.pointer, tensors)),
        )
        if isinstance(source, Builder):
            super().__init__(_abi.builder_finish, _abi.graph_release, source)
            self._borrowed = source.imported
        elif isinstance(source, bytes):
            super().__init__(_abi.graph_load_memory, _abi.graph_release, source, len(source), args)
        else:
            super().__init__(_abi.graph_load, _abi.graph_release, encode(os.fspath(source)), args)
        self.inputs = [_port(port.contents) for port in self._each(_abi.graph_input)]
        self.optional_inputs = [
            _port(port.contents) for port in self._each(_abi.graph_optional_input)
        ]
        self.outputs = [_port(port.contents) for port in self._each(_abi.graph_output)]

    def metadata(self) -> dict[str, str]:
        keys = self._each(_abi.graph_metadata_key)
        return {decode(key): decode(_abi.graph_metadata(self, key)) for key in keys}


class Program(Handle):
    def __init__(self, engine: Engine, graph: Graph, overridden: Sequence[str] = ()) -> None:
        """`overridden` are the optional inputs that will be bound, in place of their defaults."""
        args = _abi.CompileArgs(
            ctypes.sizeof(_abi.CompileArgs),
            overridden_count=len(overridden),
            overridden_names=_list_of(ctypes.c_char_p, map(encode, overridden)),
        )
        super().__init__(_abi.program_compile, _abi.program_release, engine, graph, args)
        self.device = _device(_abi.program_device(self).contents)
        self.engine, self.graph = engine, graph  # The graph keeps what it has borrowed alive.


def type_code(dtype: np.dtype) -> int | None:
    return TYPE_CODES.get(dtype.type.__name__) or TYPE_CODES.get(dtype.name)


def onnx_type(element: str) -> str:
    return f"tensor({_ONNX_TYPE_NAMES.get(element, element)})"


def describe(name: str, array: np.ndarray | Layout) -> Any:
    """Describes a dense array, or only the layout of one."""
    code = type_code(array.dtype)
    if code is None:
        raise errors.InvalidArgumentError(f'"{name}" holds {array.dtype}; it needs real numbers')
    rank = len(array.shape)
    data = array.ctypes.data if isinstance(array, np.ndarray) else None
    shape = (ctypes.c_int64 * rank)(*array.shape)
    return _abi.Tensor(ctypes.sizeof(_abi.Tensor), code, rank, shape, data)


class Binding:
    """A name and a layout in the C API's form, which takes longer to make than a small run."""

    def __init__(self, name: str) -> None:
        self._text, self.name = name, encode(name)
        self.layout = Layout((), np.dtype(np.float32))
        self._describe(self.layout)

    def set_layout(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        layout = Layout(shape, dtype)
        if len(shape) == len(self._extents) and dtype == self.layout.dtype:
            self._extents[:] = list(shape)
        else:
            self._describe(layout)
        self.layout = layout

    def _describe(self, layout: Layout) -> None:
        tensor = describe(self._text, layout)
        self._extents = (ctypes.c_int64 * len(layout.shape))(*layout.shape)
        tensor.shape = self._extents
        self.tensor = tensor

    def point_to(self, memory: np.ndarray | Buffer | None) -> Any:
        tensor = self.tensor
        if isinstance(memory, np.ndarray):
            tensor.data, tensor.buffer = memory.ctypes.data, None
        else:
            tensor.data, tensor.buffer = None, memory and memory._as_parameter_
        return tensor


@functools.cache
def dtype_of(code: int) -> np.dtype:
    """Takes ONNX's number for a type."""
    if code not in _TYPE_NAMES:
        raise errors.UnsupportedError(f"ONNX's type {code} is not one that a tensor may have")
    try:
        if _TYPE_NAMES[code] == "bfloat16":
            importlib.import_module("ml_dtypes")
    except ImportError:
        raise errors.UnsupportedError("NumPy lacks bfloat16; install ml_dtypes") from None
    return np.dtype(_TYPE_NAMES[code])


class Instance(Handle):
    """Bound arrays are borrowed: the caller keeps them alive for as long as it runs on them."""

    def __init__(self, program: Program) -> None:
        super().__init__(_abi.instance_create, _abi.instance_release, program)
        self._program = program

    def set_input(self, name: str, array: np.ndarray) -> None:
        _abi.instance_set_input(self, encode(name), describe(name, array))

    def bind_input(self, binding: Binding, memory: np.ndarray | Buffer | None) -> None:
        """None gives the layout alone, which is enough to infer shapes."""
        _abi.instance_set_input(self, binding.name, binding.point_to(memory))

    def bind_output(self, binding: Binding, memory: np.ndarray | Buffer | None) -> None:
        """None has the instance provide the memory."""
        tensor = None if memory is None else binding.point_to(memory)
        _abi.instance_set_output(self, binding.name, tensor)

    def set_input_layout(self, name: str, layout: Layout) -> None:
        _abi.instance_set_input(self, encode(name), describe(name, layout))

    def infer_shapes(self) -> None:
        _abi.instance_infer_shapes(self)

    def run(self) -> None:
        _abi.instance_run(self)

    def cancel(self) -> None:
        _abi.instance_cancel(self)

    def _get(self, get: Any, name: str) -> tuple[Layout, Any]:
        pointer = ctypes.POINTER(_abi.Tensor)()
        get(self, encode(name), ctypes.byref(pointer))
        tensor = pointer.contents
        return Layout(tuple(tensor.shape[: tensor.rank]), dtype_of(tensor.type)), tensor

    def _copy(self, get: Any, name: str, empty: _Empty = np.empty) -> np.ndarray:
        layout, tensor = self._get(get, name)
        array = empty(*layout)
        if array.size:
            ctypes.memmove(array.ctypes.data, tensor.data + tensor.offset, array.nbytes)
        return array

    def output_layout(self, name: str) -> Layout:
        return self._get(_abi.instance_get_output, name)[0]

    def copy_output(self, name: str, empty: _Empty = np.empty) -> np.ndarray:
        return self._copy(_abi.instance_get_output, name, empty)

    def tie(self, output: str, name: str, initial: np.ndarray | None) -> None:
        """States are copied, not borrowed. None means zeros."""
        tensor = None if initial is None else describe(name, initial)
        _abi.instance_tie(self, encode(output), encode(name), tensor)

    def set_state(self, name: str, array: np.ndarray | None) -> None:
        """None means the initial state."""
        tensor = None if array is None else describe(name, array)
        _abi.instance_set_state(self, encode(name), tensor)

    def copy_state(self, name: str) -> np.ndarray:
        return self._copy(_abi.instance_get_state, name)

    def steps(self) -> list[Step]:
        return [
            Step(
                decode(step.name),
                decode(step.ops),
                decode(step.target),
                decode(step.implementation),
                step.operations,
                step.bytes,
                step.start_us,
                step.duration_us,
            )
            for step in (pointer.contents for pointer in self._each(_abi.instance_step))
        ]
