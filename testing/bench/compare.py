"""Times quern beside ONNX Runtime and OpenVINO on the CPU, in turns."""

import argparse
import statistics
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

from testing.bench import binarization, chart, machine
from testing.bench.builder import Feed
from testing.bench.report import Table, check, milliseconds
from testing.bench.runtimes import LOADERS, PEERS, QUERN
from testing.bench.suites import select
from testing.bench.worker import Host, Worker, median_ms_in_turns


def _time_in_turns(
    workers: dict[str, Worker], model: Path, feed: Feed, threads: int, args: argparse.Namespace
) -> dict[str, float]:
    """Returns each runtime's median time, once all agree on the outputs."""
    outputs = {}
    for name, worker in workers.items():
        options = {"fallback": False, **dict(args.option)} if name == QUERN else {}
        outputs[name] = worker.call(Host.load, model, feed, {**options, "threads": threads})
    for name in workers:
        check(f"on {model.stem}, {name}", outputs[name], outputs[PEERS[0]])
    return median_ms_in_turns(workers, args.rounds)


def _compare(threads: int, args: argparse.Namespace) -> dict[str, float]:
    """Prints a table, and returns quern's speed over the faster peer's for each network."""
    table = Table(
        f"Threads: {threads}; milliseconds",
        "network".ljust(20),
        *(name.ljust(6) for name in LOADERS),
        "speed-up",
    )
    speedups: dict[str, float] = {}
    with ExitStack() as stack:
        # New processes for each number of threads, since thread pools outlive their models.
        workers = {name: stack.enter_context(Worker(name)) for name in LOADERS}
        for group in select(args.suite, args.only):
            for name, make in group.items():
                network = make()
                model = network.save(args.scratch / f"{name}.onnx")
                times = _time_in_turns(workers, model, network.feed, threads, args)
                speedups[name] = min(times[peer] for peer in PEERS) / times[QUERN]
                table.row(name, *map(milliseconds, times.values()), f"{speedups[name]:.2f}x")
            if len(group) > 1:
                mean = statistics.geometric_mean(speedups[name] for name in group)
                table.row("geometric mean", *[""] * len(LOADERS), f"{mean:.2f}x")
    return speedups


def main(args: argparse.Namespace) -> None:
    print(machine.processor(), *(f"{peer} {metadata.version(peer)}" for peer in PEERS), sep="; ")
    speedups = {f"{n} thread{'s' * (n > 1)}": _compare(n, args) for n in args.threads}
    if args.suite == "binary" and not args.only:
        binarization.main(args)
    if args.chart:
        title = "Speed over the faster of ONNX Runtime and OpenVINO"
        args.chart.write_text(chart.draw(title, speedups), encoding="utf-8")
