"""Networks over sequences: a text encoder and a streaming audio model."""

import math

import numpy as np

from testing.bench.builder import Builder, Network, Value

HEADS = 12


def _norm(b: Builder, x: Value) -> Value:
    scale, bias = 1 + b.normal((x.channels,), 0.1), b.normal((x.channels,), 0.05)
    return b.op("LayerNormalization", x, scale, bias, axis=-1, epsilon=1e-12)


def _encoder_layer(b: Builder, x: Value, batch: int, tokens: int, mask: Value | None) -> Value:
    width = x.channels

    def project(order: list[int]) -> Value:
        split = b.op("Reshape", b.linear(x, width), [batch, tokens, HEADS, width // HEADS])
        return b.op("Transpose", split, perm=order)

    def gelu(y: Value) -> Value:
        gate = b.op("Add", b.op("Erf", b.op("Div", y, math.sqrt(2))), 1.0)
        return b.op("Mul", b.op("Mul", y, gate), 0.5)

    scores = b.op("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1]))
    scores = b.op("Div", scores, math.sqrt(width // HEADS))
    scores = b.op("Add", scores, mask) if mask else scores
    mixed = b.op("MatMul", b.op("Softmax", scores, axis=-1), project([0, 2, 1, 3]))
    merged = b.op("Reshape", b.op("Transpose", mixed, perm=[0, 2, 1, 3]), [batch, tokens, width])
    attended = _norm(b, b.op("Add", b.linear(merged, width), x))
    return _norm(b, b.op("Add", b.linear(gelu(b.linear(attended, 4 * width)), width), attended))


def encoder() -> Network:
    """A BERT of MiniLM-L6's size, on 128 tokens of which the last 8 are padding."""
    tokens, width, vocabulary = 128, 384, 30522
    b = Builder()
    ids = b.input("input_ids", b.random.integers(vocabulary, size=(1, tokens)))
    mask = b.input("attention_mask", (np.arange(tokens) < tokens - 8).astype(np.int64)[None])
    mask = b.op("Cast", b.op("Unsqueeze", b.op("Unsqueeze", mask, [1]), [2]), to=1)
    mask = b.op("Mul", b.op("Sub", 1.0, mask), np.finfo(np.float32).min)

    words = b.op("Gather", b.normal((vocabulary, width)), ids)
    x = _norm(b, b.op("Add", words, b.normal((1, tokens, width)), channels=width))
    for _ in range(6):
        x = _encoder_layer(b, x, 1, tokens, mask)
    return b.finish(x)


def wide_encoder(batch: int, tokens: int) -> Network:
    """Six layers of width 768, as BERT's and ViT's base models have, on embedded tokens."""
    width = 768
    b = Builder()
    x = Value(b.input("input", b.normal((batch, tokens, width))).name, width)
    for _ in range(6):
        x = _encoder_layer(b, x, batch, tokens, None)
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
