"""Arrays on a device other than the CPU, and the engines that own them."""

import math
import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from quern._handles import Buffer, Engine

_engines: weakref.WeakValueDictionary[object, Engine] = weakref.WeakValueDictionary()


def engine_for(options: Mapping[str, object]) -> Engine:
    """A buffer serves one engine, so sessions on a device share theirs if their options agree.

    On the CPU each has its own, with the threads that it has asked for.
    """
    given = {name: value for name, value in options.items() if value is not None}
    key = os.getpid(), frozenset((name, str(value)) for name, value in given.items())
    if (engine := _engines.get(key)) is None:
        engine = Engine(**given)
        if engine.device.target != "cpu":
            _engines[key] = engine
    return engine


class DeviceMemory:
    """It moves, by way of the host, to whichever engine uses it."""

    def __init__(self, engine: Engine, size: int) -> None:
        self.buffer = Buffer(engine, size)

    def on(self, engine: Engine) -> Buffer:
        buffer = self.buffer
        if buffer.engine is not engine:
            contents = buffer.read(np.empty(buffer.size, np.uint8))
            buffer = Buffer(engine, buffer.size)
            buffer.write(contents)
            self.buffer = buffer
        return buffer


@dataclass(frozen=True)
class DeviceArray:
    """Dense, and at the start of its memory."""

    memory: DeviceMemory
    shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def empty(cls, engine: Engine, shape: tuple[int, ...], dtype: np.dtype) -> "DeviceArray":
        return cls(DeviceMemory(engine, math.prod(shape) * dtype.itemsize), shape, dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


Array = np.ndarray | DeviceArray


def on_host(array: Array) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array
    return array.memory.buffer.read(np.empty(array.shape, array.dtype))


def store(source: np.ndarray, destination: Array) -> Array:
    """`source` is dense, with the destination's type and number of elements."""
    if isinstance(destination, np.ndarray):
        np.copyto(destination, source.reshape(destination.shape))
    else:
        destination.memory.buffer.write(source)
    return destination
