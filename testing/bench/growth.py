"""What ten times the nodes costs to load and compile, for graphs of several forms."""

import argparse
from collections.abc import Callable
from functools import reduce

from testing.bench import command
from testing.bench.builder import Builder, Value
from testing.bench.report import Table, milliseconds

SIZES = (2_000, 20_000)
TRIES = 3

# Each adds about so many nodes after an image, and returns the outputs.
Form = Callable[[Builder, Value, int], list[Value]]


def chain(b: Builder, x: Value, nodes: int) -> list[Value]:
    for _ in range(nodes // 2):
        x = b.op("Tanh", b.op("Add", x, b.normal((1,))))
    return [x]


def residual_blocks(b: Builder, x: Value, nodes: int) -> list[Value]:
    for _ in range(nodes // 3):
        x = b.op("Tanh", b.op("Add", b.conv(x, x.channels, 3), x))
    return [x]


def many_outputs(b: Builder, x: Value, nodes: int) -> list[Value]:
    return [b.op("Add", x, b.normal((1,))) for _ in range(nodes)]


def wide_concatenation(b: Builder, x: Value, nodes: int) -> list[Value]:
    return [b.concat(*many_outputs(b, x, nodes))]


def long_lives(b: Builder, x: Value, nodes: int) -> list[Value]:
    """Each value is read again at the very end, as a U-Net's are."""
    values = [x]
    for _ in range(nodes // 2):
        values.append(b.op("Softmax", values[-1]))
    return [reduce(lambda total, value: b.op("Add", total, value), reversed(values))]


def fallbacks(b: Builder, x: Value, nodes: int) -> list[Value]:
    """Every other node is one that plugins leave to the reference evaluator."""
    for _ in range(nodes // 2):
        x = b.op("Atan", b.relu(x))
    return [x]


FORMS: list[Form] = [
    chain,
    residual_blocks,
    many_outputs,
    wide_concatenation,
    long_lives,
    fallbacks,
]


def _cost(form: Form, nodes: int, args: argparse.Namespace) -> tuple[float, float]:
    b = Builder()
    model = b.finish(*form(b, b.image(8, 4), nodes)).save(args.scratch / "growth.onnx")
    runs = [command.bench(model, "--runs=1", **dict(args.option)) for _ in range(TRIES)]
    return min(run["load_ms"] for run in runs), min(run["peak_rss_mb"] for run in runs)


def main(args: argparse.Namespace) -> None:
    table = Table(
        f"{SIZES[0]} nodes, then {SIZES[1]}; the least of {TRIES} processes",
        *("form".ljust(18), "ms   ", "ms   ", "ratio", "MB   ", "MB   ", "ratio"),
    )
    for form in FORMS:
        if args.only and form.__name__ not in args.only:
            continue
        times, peaks = zip(*(_cost(form, nodes, args) for nodes in SIZES), strict=True)
        table.row(
            form.__name__,
            *map(milliseconds, times),
            f"{times[1] / times[0]:.1f}",
            *(f"{peak:.0f}" for peak in peaks),
            f"{peaks[1] / peaks[0]:.1f}",
        )
