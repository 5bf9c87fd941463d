"""Stacks of one-bit layers, written with the float operators that exporters use for them."""

import math

import numpy as np

from testing.bench.builder import Builder, Network, Value


def _weights(b: Builder, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Returns weights that are plus or minus a scale per output channel, and those scales."""
    scales = b.random.uniform(0.5, 1.5, shape[0]) / math.sqrt(math.prod(shape[1:]))
    return (b.random.choice([-1, 1], shape).T * scales).T, scales


def _batch_norm(b: Builder, x: Value, scales: np.ndarray) -> Value:
    """Crosses zero midway between two possible sums, so no runtime's rounding can flip a bit."""
    count = len(scales)
    gain = b.random.uniform(0.5, 1.5, count) * b.random.choice([-1, 1], count, p=[0.1, 0.9])
    variance = b.random.uniform(0.5, 1.5, count)
    bias = b.normal((count,), 0.1)
    crossing = (b.random.integers(-4, 4, count) + 0.5) * scales
    mean = crossing + bias * np.sqrt(variance + 1e-5) / gain
    return b.op("BatchNormalization", x, gain, bias, mean, variance, channels=count, epsilon=1e-5)


def conv_stack(
    channels: int,
    side: int,
    kernels: tuple[int, ...] = (3,) * 6,
    batch: int = 1,
    two_valued: bool = False,
) -> Network:
    """Sign, convolution with zero padding, batch norm; `two_valued` makes the sign of 0 be +1."""
    b = Builder()
    x = b.image(channels, side, batch)
    for kernel in kernels:
        x = b.op("Sign", x)
        if two_valued:
            x = b.op("Sign", b.op("Add", x, 0.1))
        weights, scales = _weights(b, (channels, channels, kernel, kernel))
        x = b.op("Conv", x, weights, kernel_shape=[kernel] * 2, pads=[kernel // 2] * 4)
        x = _batch_norm(b, x, scales)
    return b.finish(x)


def dense_stack(width: int, batch: int) -> Network:
    b = Builder()
    x = b.input("input", b.normal((batch, width)))
    for _ in range(4):
        weights, scales = _weights(b, (width, width))
        x = _batch_norm(b, b.op("MatMul", b.op("Sign", x), weights.T), scales)
    return b.finish(x)
