"""The C API's objects, released when Python drops them, with NumPy arrays for tensors."""

import ctypes
import functools
import itertools
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quern import _abi, errors
from quern._abi import decode, encode

# The types that are numbered as in ONNX; NumPy gives them the same names.
_TYPE_NAMES = {code: decode(_abi.type_name(code)) for code in (*range(1, 8), *range(9, 14), 16)}
_TYPE_CODES = {name: code for code, name in _TYPE_NAMES.items()}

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

    @property
    def inherited(self) -> bool:
        """Whether it was made in a process that this one was forked from."""
        return os.getpid() != self._pid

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


def _port(port: Any) -> Port:
    shape = [
        port.shape[axis] if port.shape[axis] >= 0 else decode(port.dim_names[axis]) or None
        for axis in range(port.rank)
    ]
    return Port(decode(port.name), decode(_abi.type_name(port.type)), shape)


class Graph(Handle):
    def __init__(self, model: bytes | str | os.PathLike[str]) -> None:
        if isinstance(model, bytes):
            super().__init__(_abi.graph_load_memory, _abi.graph_release, model, len(model), None)
        else:
            super().__init__(_abi.graph_load, _abi.graph_release, encode(os.fspath(model)), None)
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
            overridden_names=(ctypes.c_char_p * len(overridden))(*map(encode, overridden)),
        )
        super().__init__(_abi.program_compile, _abi.program_release, engine, graph, args)
        self.device = _device(_abi.program_device(self).contents)

    def check_device(self) -> None:
        if self.device.target != "cpu" and self.inherited:
            raise errors.QuernError(
                f"this session's {self.device.target} device belongs to the process that this one "
                "was forked from; start workers with multiprocessing's 'spawn' method"
            )


def describe(name: str, array: np.ndarray | Layout) -> Any:
    """Describes a dense array, or only the layout of one."""
    code = _TYPE_CODES.get(array.dtype.type.__name__) or _TYPE_CODES.get(array.dtype.name)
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


@functools.cache
def _dtype(code: int) -> np.dtype:
    return np.dtype(decode(_abi.type_name(code)))


class Instance(Handle):
    """Bound arrays are borrowed: the caller keeps them alive for as long as it runs on them."""

    def __init__(self, program: Program) -> None:
        super().__init__(_abi.instance_create, _abi.instance_release, program)

    def set_input(self, name: str, array: np.ndarray) -> None:
        _abi.instance_set_input(self, encode(name), describe(name, array))

    def bind_input(self, binding: Binding, array: np.ndarray | None) -> None:
        """None gives the layout alone, which is enough to infer shapes."""
        binding.tensor.data = None if array is None else array.ctypes.data
        _abi.instance_set_input(self, binding.name, binding.tensor)

    def bind_output(self, binding: Binding, array: np.ndarray | None) -> None:
        """None has the instance provide the memory."""
        binding.tensor.data = None if array is None else array.ctypes.data
        _abi.instance_set_output(self, binding.name, None if array is None else binding.tensor)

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
        try:
            return Layout(tuple(tensor.shape[: tensor.rank]), _dtype(tensor.type)), tensor
        except TypeError:
            element = decode(_abi.type_name(tensor.type))
            raise errors.UnsupportedError(
                f'"{name}" is {element}, which NumPy lacks; "import ml_dtypes" adds bfloat16'
            ) from None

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
