"""Recurrent networks over sound, laid out as PyTorch exports them, and a Fourier transform."""

from collections.abc import Sequence
from typing import Any

from testing.bench.builder import Builder, Network, Value

GATES = {"LSTM": 4, "GRU": 3}


def _layer(
    b: Builder, op: str, x: Value, width: int, state: Sequence[Value] = (), **attributes: Any
) -> list[Value]:
    """Returns the output as [steps, batch, channels], and the last state if a first is given."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = GATES[op] * width
    weights = [b.normal((directions, rows, depth), depth**-0.5) for depth in (x.channels, width)]
    inputs = [x, *weights, b.normal((directions, 2 * rows), 0.05), None, *state]
    y, *last = b.node(op, inputs, 1 + len(state), hidden_size=width, **attributes)
    by_batch = b.op("Transpose", Value(y), perm=[0, 2, 1, 3])
    return [b.op("Reshape", by_batch, [0, 0, -1], channels=directions * width), *map(Value, last)]


def _frames(b: Builder, steps: int, batch: int, channels: int) -> Value:
    return Value(b.input("input", b.normal((steps, batch, channels))).name, channels)


def bilstm(steps: int, batch: int = 1) -> Network:
    """A recogniser: two bidirectional layers of 128, from 80 features to 32 symbols."""
    b = Builder()
    x = _frames(b, steps, batch, 80)
    for _ in range(2):
        (x,) = _layer(b, "LSTM", x, 128, direction="bidirectional")
    return b.finish(b.linear(x, 32))


def gru(steps: int) -> Network:
    """A denoiser: one layer of 256, from 64 bands to a gain for each."""
    b = Builder()
    (x,) = _layer(b, "GRU", _frames(b, steps, 1, 64), 256, linear_before_reset=1)
    return b.finish(b.op("Sigmoid", b.linear(x, 64)))


def streaming(steps: int) -> Network:
    """A voice detector's decoder: an LSTM of 128, which hands its state to the caller."""
    width = 128
    b = Builder()
    x = _frames(b, steps, 1, width)
    state = [b.input(name, b.normal((1, 1, width), 0.5)) for name in ("h", "c")]
    y, *last = _layer(b, "LSTM", x, width, state)
    return b.finish(b.op("Sigmoid", b.linear(b.relu(y), 1)), *last)


def dft(points: int) -> Network:
    b = Builder()
    return b.finish(b.op("DFT", b.input("input", b.normal((1, points, 1))), axis=1))
