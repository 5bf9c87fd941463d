"""OrtValue: a tensor that stays where it is, on the host or on a device."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from quern import errors
from quern._device import Array, DeviceArray, DeviceMemory, engine_for, on_host, store
from quern._feeds import dense_array
from quern._handles import Engine, dtype_of, onnx_type, type_code
from quern.providers import choose_device

# A device's memory has no address, so `data_ptr` gives a key of this.
_by_pointer: weakref.WeakValueDictionary[int, DeviceMemory] = weakref.WeakValueDictionary()


def as_dtype(element_type: Any) -> np.dtype:
    """Takes NumPy's name for a type, or ONNX's number."""
    return dtype_of(element_type) if isinstance(element_type, int) else np.dtype(element_type)


def engine_of(device_type: str, device_id: int) -> Engine | None:
    """None stands for the host."""
    options = choose_device(device_type, device_id)
    return engine_for(options) if options else None


def empty(engine: Engine | None, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    return DeviceArray.empty(engine, shape, dtype) if engine else np.empty(shape, dtype)


def at_pointer(device_type: str, element_type: Any, shape: Sequence[int], pointer: int) -> Array:
    """The array at an address on the host, or at what a device's OrtValue gave as its own."""
    extents, dtype = tuple(map(int, shape)), as_dtype(element_type)
    size = math.prod(extents) * dtype.itemsize
    if size == 0:
        return np.empty(extents, dtype)
    if memory := _by_pointer.get(pointer):
        if size > memory.buffer.size:
            raise errors.InvalidArgumentError(
                f"{dtype} {list(extents)} takes {size} bytes, but the OrtValue at that pointer "
                f"has {memory.buffer.size}"
            )
        return DeviceArray(memory, extents, dtype)
    if device_type.lower() != "cpu" or not pointer:
        raise errors.InvalidArgumentError(
            f"the pointer {pointer:#x} on {device_type!r} is neither on the host nor an OrtValue's"
        )
    contents = memoryview((ctypes.c_char * size).from_address(pointer))
    return np.frombuffer(contents, dtype).reshape(extents)


@dataclass(frozen=True)
class _Capsule:
    """NumPy takes a DLPack capsule only from an object that offers it."""

    capsule: object

    def __dlpack__(self, **_: object) -> object:
        return self.capsule


class OrtValue:
    """On the host it shares the memory of the array that it was made from."""

    def __init__(self, array: Array) -> None:
        code = type_code(array.dtype)
        if code is None:
            raise errors.UnsupportedError(f"an OrtValue holds real numbers, not {array.dtype}")
        self._array, self._code = array, code

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: np.ndarray,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        if not isinstance(numpy_obj, np.ndarray):
            raise errors.InvalidArgumentError(f"{type(numpy_obj)} is not a NumPy array")
        value = cls(source := dense_array(numpy_obj))
        if engine := engine_of(device_type, device_id):
            value._array = store(source, DeviceArray.empty(engine, source.shape, source.dtype))
        return value

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: np.ndarray, onnx_element_type: int
    ) -> "OrtValue":
        """Takes the array's bits as another type of the same size."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise errors.InvalidArgumentError(f"{data.dtype} and {dtype} differ in size")
        return cls(dense_array(data).view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        engine = engine_of(device_type, device_id)
        return cls(empty(engine, tuple(map(int, shape)), as_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> "OrtValue":
        source: Any = data if hasattr(data, "__dlpack__") else _Capsule(data)
        return cls.ortvalue_from_numpy(np.from_dlpack(source))

    def numpy(self) -> np.ndarray:
        """A copy, if the value is on a device."""
        return on_host(self._array)

    def update_inplace(self, data: "np.ndarray | OrtValue") -> None:
        source, own = dense_array(np.asarray(data)), self._array
        if source.dtype != own.dtype or source.nbytes != own.nbytes:
            raise errors.InvalidArgumentError(
                f"the value is {own.dtype} {self.shape()}, and cannot take "
                f"{source.dtype} {list(source.shape)}"
            )
        store(source, own)

    def data_ptr(self) -> int:
        if isinstance(self._array, np.ndarray):
            return self._array.ctypes.data
        memory = _by_pointer[id(self._array.memory)] = self._array.memory
        return id(memory)

    def device_name(self) -> str:
        if isinstance(self._array, np.ndarray):
            return "cpu"
        return self._array.memory.buffer.engine.device.target

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return onnx_type(self._array.dtype.name)

    def element_type(self) -> int:
        return self._code

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self._on_host_already().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._on_host_already().__dlpack_device__()

    def _on_host_already(self) -> np.ndarray:
        if isinstance(self._array, DeviceArray):
            raise BufferError(
                f"the value is on {self.device_name()}; numpy() copies it to the host"
            )
        return self._array


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
