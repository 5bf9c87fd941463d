"""What ResNet-50 costs besides its runs: the first result, memory, new sizes, and the files."""

import argparse
import statistics

import numpy as np

import quern
from quern._system import PREFIX
from testing.bench import command, image_networks, machine
from testing.bench.builder import Network
from testing.bench.report import Table, milliseconds
from testing.bench.runtimes import PEERS
from testing.bench.timing import sample_ms
from testing.bench.worker import Host, Worker

ROUNDS = 5
NEW_SIDES = (256, 192, 288, 225, 320)
LIBRARIES = ("lib/libquern.so.1", "lib/quern/libquern_cpu_jit.so")


def _first_results(table: Table, network: Network, threads: int, args: argparse.Namespace) -> None:
    model = network.save(args.scratch / "resnet50.onnx")
    options = {**dict(args.option), "threads": threads}
    ours, theirs = [], []
    with Worker(PEERS[0]) as peer:
        peer.call(Host.load, model, network.feed, {"threads": threads})  # Its import is not timed.
        for _ in range(ROUNDS):
            ours.append(command.first_result_ms(model, network.feed, **options))
            theirs.append(peer.call(Host.start, model, network.feed, {"threads": threads})[0])
    table.row("quern: a whole process", f"{milliseconds(statistics.median(ours))} ms")
    table.row(f"{PEERS[0]}: load and first run", f"{milliseconds(statistics.median(theirs))} ms")
    table.row(
        "quern: peak memory", f"{command.bench(model, runs=3, **options)['peak_rss_mb']:.0f} MB"
    )


def _new_sizes(table: Table, network: Network, threads: int, args: argparse.Namespace) -> None:
    graph = network.model.graph
    del graph.value_info[:]
    for axis, name in ((2, "height"), (3, "width")):
        graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    model = network.save(args.scratch / "resnet50_any_size.onnx")
    session = quern.InferenceSession(model, **dict(args.option), threads=threads)
    session.run(None, network.feed)
    for side in NEW_SIDES:
        feed = {"input": np.ones((1, 3, side, side), np.float32)}
        first, *later = sample_ms(lambda: session.run(None, feed), 0, at_least=6)  # noqa: B023
        extra = first - statistics.median(later)
        table.row(f"quern: the first run at {side}x{side} adds", f"{extra:.1f} ms")


def main(args: argparse.Namespace) -> None:
    print(machine.processor())
    for threads in args.threads:
        table = Table(f"ResNet-50, threads: {threads}", "cost".ljust(36), "amount  ")
        network = image_networks.resnet50()
        _first_results(table, network, threads, args)
        _new_sizes(table, network, threads, args)

    table = Table("Installed files", "file".ljust(36), "size    ")
    sizes = {name: (PREFIX / name).stat().st_size for name in LIBRARIES}
    for name, size in {**sizes, "together": sum(sizes.values())}.items():
        table.row(name, f"{size / 1e6:.2f} MB")
