"""Long sequences beside ONNX Runtime and OpenVINO: the first result, its memory, and later runs."""

import argparse
import statistics
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

import numpy as np

from testing.bench import machine, recurrent_networks
from testing.bench.builder import Feed
from testing.bench.report import Table, check, milliseconds
from testing.bench.runtimes import LOADERS, PEERS, QUERN
from testing.bench.suites import select
from testing.bench.worker import LONG_RUN_MS, Host, Worker, median_ms_in_turns

Options = dict[str, dict[str, object]]  # By runtime.

# Starts are compared with ONNX Runtime's. OpenVINO's take longer.
STARTERS = (QUERN, PEERS[0])


def _starts(
    workers: dict[str, Worker], model: Path, feed: Feed, options: Options, rounds: int
) -> tuple[list[float], list[float]]:
    """The medians of each starter's milliseconds and megabytes. Long starts are made once."""
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in STARTERS}
    for _ in range(rounds):
        for name, starts in samples.items():
            starts.append(workers[name].call(Host.start, model, feed, options[name]))
        if samples[QUERN][0][0] > LONG_RUN_MS:
            break
    times, sizes = (
        [statistics.median(start[i] for start in starts) for starts in samples.values()]
        for i in range(2)
    )
    return times, sizes


def _check_transform(worker: Worker, feed: Feed) -> None:
    """Against NumPy, as ONNX Runtime is off by 0.4% of the largest bin at such a length."""
    bins = np.fft.fft(feed["input"][..., 0].astype(np.float64))
    check("on the DFT, quern", worker.call(Host.outputs), [np.stack([bins.real, bins.imag], -1)])


def _measure(
    workers: dict[str, Worker], model: Path, feed: Feed, options: Options, rounds: int
) -> tuple[list[str], float]:
    """Returns a row's cells, and quern's speed over the faster peer's."""
    is_transform = model.stem.startswith("dft")
    if is_transform:  # OpenVINO takes quadratic time for such a length.
        workers = {name: workers[name] for name in STARTERS}
    first, peaks = _starts(workers, model, feed, options, rounds)
    if is_transform:
        _check_transform(workers[QUERN], feed)
    else:
        workers[PEERS[1]].call(Host.load, model, feed, options[PEERS[1]])
        expected = workers[PEERS[0]].call(Host.outputs)
        for name, worker in workers.items():
            check(f"on {model.stem}, {name}", worker.call(Host.outputs), expected)
    times = median_ms_in_turns(workers, rounds)
    speedup = min(time for name, time in times.items() if name != QUERN) / times[QUERN]
    cells = [
        *map(milliseconds, first),
        *(f"{peak:.1f}" for peak in peaks),
        *(milliseconds(times[name]) if name in times else "" for name in LOADERS),
    ]
    return cells, speedup


def _compare(threads: int, args: argparse.Namespace) -> None:
    titles = [f"{what}: {name}" for what in ("start", "MB") for name in STARTERS]
    titles += [name.ljust(6) for name in LOADERS]
    table = Table(f"Threads: {threads}; milliseconds", "network".ljust(18), *titles, "speed-up")
    options: Options = {name: {"threads": threads} for name in LOADERS}
    options[QUERN].update(args.option)
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker(name)) for name in LOADERS}
        tiny = recurrent_networks.streaming(1)
        for name, worker in workers.items():  # So that no import is timed.
            worker.call(Host.load, tiny.save(args.scratch / "tiny.onnx"), tiny.feed, options[name])

        for group in select(args.suite, args.only):
            speedups = []
            for name, make in group.items():
                network = make()
                model = network.save(args.scratch / f"{name}.onnx")
                cells, speedup = _measure(workers, model, network.feed, options, args.rounds)
                speedups.append(speedup)
                table.row(name, *cells, f"{speedup:.2f}x")
            if len(group) > 1:
                mean = statistics.geometric_mean(speedups)
                table.row("geometric mean", *[""] * len(titles), f"{mean:.2f}x")


def main(args: argparse.Namespace) -> None:
    print(machine.processor(), *(f"{peer} {metadata.version(peer)}" for peer in PEERS), sep="; ")
    for threads in args.threads:
        _compare(threads, args)
