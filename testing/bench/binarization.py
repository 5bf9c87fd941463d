"""Times the Binarize primitive beside a loop that only reads the same input."""

import argparse
import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from quern import _abi
from quern._handles import Engine, Handle, Instance, Program, describe
from testing.bench import machine
from testing.bench.report import Table
from testing.bench.timing import sample_ms

# From a layer that stays in the second cache to an input that comes from memory.
SHAPES = ((1, 28, 28, 256), (1, 112, 112, 100), (8, 112, 112, 256))

_create = _abi.fallible("builder_create", c_void_p, c_void_p)
_release = _abi.function("builder_release", None, c_void_p)
_input = _abi.function(
    "builder_input", c_int32, c_void_p, c_char_p, c_int32, c_int32, POINTER(c_int64)
)
_constant = _abi.function("builder_constant", c_int32, c_void_p, POINTER(_abi.Tensor))
_op = _abi.function("builder_op", c_int32, c_void_p, c_char_p, c_size_t, c_void_p, c_char_p)
_output = _abi.function("builder_output", None, c_void_p, c_char_p, c_int32)
_finish = _abi.fallible("builder_finish", c_void_p, c_void_p)


def _primitive(engine: Engine, x: np.ndarray, threshold: np.ndarray, mask: np.ndarray) -> Instance:
    builder, tensor = Handle(_create, _release, None), describe("x", x)
    inputs = (c_int32 * 3)(
        _input(builder, b"x", tensor.type, tensor.rank, tensor.shape),
        _constant(builder, describe("threshold", threshold)),
        _constant(builder, describe("mask", mask)),
    )
    _output(builder, b"bits", _op(builder, b"Binarize", len(inputs), inputs, b"inclusive=0"))
    graph: Any = Handle(_finish, _abi.graph_release, builder)
    instance = Instance(Program(engine, graph))
    instance.set_input("x", x)
    return instance


def _aligned(array: np.ndarray) -> np.ndarray:
    """NumPy's arrays start inside a cache line, which would slow the reading loop."""
    room = np.empty(array.size + 16, array.dtype)
    result = room[-room.ctypes.data % 64 // 4 :][: array.size].reshape(array.shape)
    result[...] = array
    return result


def main(args: argparse.Namespace) -> None:
    core, random = machine.Core(args.scratch), np.random.default_rng(0)
    engine = Engine(**dict(args.option), threads=1, fallback=False)
    table = Table(
        "Binarization alone, on one thread; GB/s of input, best of many runs",
        *("channels-last shape", "quern ", "reading", "ratio"),
    )
    for shape in SHAPES:
        x = _aligned(random.standard_normal(shape, np.float32))
        threshold, mask = (
            random.standard_normal(shape[-1], np.float32),
            random.random(shape[-1]) < 0.5,
        )
        instance = _primitive(engine, x, threshold, mask)
        instance.run()

        bits = POINTER(_abi.Tensor)()
        _abi.instance_get_output(instance, b"bits", byref(bits))
        expected = np.packbits((x > threshold) == mask, axis=-1, bitorder="little").tobytes()
        if ctypes.string_at(bits.contents.data, len(expected)) != expected:
            raise RuntimeError(f"quern binarizes {shape} wrongly")

        ours, limit = x.nbytes / min(sample_ms(instance.run, 0.2)) * 1e3, core.read_rate(x)
        rates = (f"{ours / 1e9:.0f}", f"{limit / 1e9:.0f}")
        table.row("x".join(map(str, shape)), *rates, f"{ours / limit:.0%}")
