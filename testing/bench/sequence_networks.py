"""Networks over sequences: a text encoder and a streaming audio model."""

import math

import numpy as np

from testing.bench.builder import Builder, Network, Value


def encoder() -> Network:
    """A BERT of MiniLM-L6's size, on 128 tokens of which the last 8 are padding."""
    tokens, width, heads, vocabulary = 128, 384, 12, 30522
    b = Builder()

    def norm(x: Value) -> Value:
        scale, bias = 1 + b.normal((width,), 0.1), b.normal((width,), 0.05)
        return b.op("LayerNormalization", x, scale, bias, channels=width, axis=-1, epsilon=1e-12)

    def project(x: Value, order: list[int]) -> Value:
        split = b.op("Reshape", b.linear(x, width), [1, tokens, heads, width // heads])
        return b.op("Transpose", split, perm=order)

    def attend(x: Value, mask: Value) -> Value:
        scores = b.op("MatMul", project(x, [0, 2, 1, 3]), project(x, [0, 2, 3, 1]))
        scores = b.op("Add", b.op("Div", scores, math.sqrt(width // heads)), mask)
        mixed = b.op("MatMul", b.op("Softmax", scores, axis=-1), project(x, [0, 2, 1, 3]))
        merged = b.op("Reshape", b.op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, tokens, width])
        return b.linear(merged, width)

    def gelu(x: Value) -> Value:
        gate = b.op("Add", b.op("Erf", b.op("Div", x, math.sqrt(2))), 1.0)
        return b.op("Mul", b.op("Mul", x, gate), 0.5)

    ids = b.input("input_ids", b.random.integers(vocabulary, size=(1, tokens)))
    mask = b.input("attention_mask", (np.arange(tokens) < tokens - 8).astype(np.int64)[None])
    mask = b.op("Cast", b.op("Unsqueeze", b.op("Unsqueeze", mask, [1]), [2]), to=1)
    mask = b.op("Mul", b.op("Sub", 1.0, mask), np.finfo(np.float32).min)

    words = b.op("Gather", b.normal((vocabulary, width)), ids)
    x = norm(b.op("Add", words, b.normal((1, tokens, width))))
    for _ in range(6):
        x = norm(b.op("Add", attend(x, mask), x))
        x = norm(b.op("Add", b.linear(gelu(b.linear(x, 4 * width)), width), x))
    return b.finish(x)


def audio() -> Network:
    """A voice detector that takes 32 ms of sound at a time, and hands its state to the caller."""
    width = 128
    b = Builder()
    x = b.input("input", b.normal((1, 1, 512)))
    state = [b.input(name, b.normal((1, 1, width), 0.5)) for name in ("h", "c")]

    for channels, kernel, stride in [(256, 256, 128), (128, 3, 1), (64, 3, 2), (64, 3, 2)]:
        x = b.relu(b.conv(x, channels, kernel, stride, rank=1))
    x = b.op("Transpose", b.relu(b.conv(x, width, 3, stride=2, rank=1)), perm=[2, 0, 1])

    weights = [b.normal((1, 4 * width, width), width**-0.5) for _ in range(2)]
    bias = b.normal((1, 8 * width), 0.05)
    y, h, c = b.node("LSTM", [x, *weights, bias, None, *state], 3, hidden_size=width)
    speech = b.op("Sigmoid", b.linear(b.op("Squeeze", Value(y, width), [1]), 1))
    return b.finish(speech, Value(h), Value(c))
