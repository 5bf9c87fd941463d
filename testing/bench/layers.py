"""Each layer's share of a network's time, and of the most that the machine could do."""

import argparse
import dataclasses
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from quern._handles import Step
from testing.bench import machine
from testing.bench.builder import Feed
from testing.bench.report import Table
from testing.bench.runtimes import bind_quern
from testing.bench.suites import select
from testing.bench.timing import sample_ms


@dataclass(frozen=True)
class Roofline:
    """Per second."""

    operations: float
    bytes: float

    def least_us(self, step: Step) -> float:
        return max(step.operations / self.operations, step.bytes / self.bytes) * 1e6


def profile(model: Path, feed: Feed, **options: object) -> list[Step]:
    """Returns the steps, each with its median time."""
    instance, _ = bind_quern(model, feed, profile=True, **options)
    instance.run()
    runs = []

    def run() -> None:
        instance.run()
        runs.append(instance.steps())

    sample_ms(run, 0.5, at_least=3)
    return [
        dataclasses.replace(same[0], duration_us=statistics.median(s.duration_us for s in same))
        for same in zip(*runs, strict=True)
    ]


def print_layers(caption: str, steps: list[Step], roofline: Roofline, rows: int) -> None:
    """Winograd and one-bit layers can pass 100%: the limit is that of the plain algorithm."""
    total = sum(step.duration_us for step in steps)
    table = Table(
        f"{caption}: {total / 1e3:.3g} ms in {len(steps)} steps; the limits are "
        f"{roofline.operations / 1e9:.0f} GFLOP/s and {roofline.bytes / 1e9:.0f} GB/s",
        *("layer".ljust(20), "operators".ljust(24), "implementation".ljust(28)),
        *("microseconds", "of the time", "GFLOP/s", "GB/s ", "of the limit"),
    )
    timed = [step for step in steps if step.duration_us > 0]
    for step in sorted(timed, key=lambda step: -step.duration_us)[:rows]:
        time = step.duration_us
        table.row(
            *(step.name[-20:], step.ops[:24], step.implementation),
            *(f"{time:.1f}", f"{time / total:.1%}"),
            *(f"{step.operations / time / 1e3:.0f}", f"{step.bytes / time / 1e3:.0f}"),
            f"{roofline.least_us(step) / time:.0%}",
        )


def main(args: argparse.Namespace) -> None:
    print(machine.processor())
    core = machine.Core(args.scratch)
    # A layer's input has just been written, and seldom has to come from beyond the last cache.
    operations, traffic = core.operation_rate(), core.read_rate(np.ones(2**21, np.float32))
    for group in select("cpu", args.only) + select("binary", args.only):
        for name, make in group.items():
            network = make()
            model = network.save(args.scratch / "model.onnx")
            for threads in args.threads:
                steps = profile(model, network.feed, **dict(args.option), threads=threads)
                roofline = Roofline(operations * threads, traffic * threads)
                print_layers(f"{name}, threads: {threads}", steps, roofline, args.rows)
