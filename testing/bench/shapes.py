"""Inputs whose shapes keep changing, and decoders, beside ONNX Runtime and OpenVINO.

Each runtime starts afresh for each row, and all get the same calls, in turns. Every call after the
fifth counts, whether or not it has to compile. The last call of each turn is checked.
"""

import argparse
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import numpy as np

from testing.bench import cases, machine
from testing.bench.builder import Feed
from testing.bench.callers import TIED, Caller
from testing.bench.report import Table, check, milliseconds
from testing.bench.runtimes import LOADERS, PEERS, QUERN
from testing.bench.worker import Worker

MIXED = ("queries", "batches", "recogniser", "piper", "detector")
DECODERS = ("whisper", "distilgpt2", "decoder")

# The rows that compare the first call at a shape with its repeats, and their models.
NEW_EXTENTS = {f"new_{name}": name for name in ("queries", "recogniser", "detector")}
NEW_SHAPES = 20
REPEATS = 2

UNCOUNTED = 5
TURNS = 5  # Few, since each starts with the caches that another runtime has filled.


@dataclass
class Measured:
    times: list[float] = field(default_factory=list)
    megabytes: float = 0

    @property
    def mean(self) -> float:
        return statistics.fmean(self.times)

    def cells(self) -> list[str]:
        slow = float(np.percentile(self.times, 99))
        return [milliseconds(self.mean), milliseconds(slow), f"{self.megabytes:.0f}"]


@dataclass(frozen=True)
class Bench:
    folder: Path
    threads: int
    quern_options: dict[str, str]
    most_calls: int

    def feeds(self, name: str) -> list[Feed]:
        return [sample.feed for sample in cases.read_samples(self.folder / name)]

    def measure(
        self,
        name: str,
        runtimes: Sequence[str],
        start: Callable[..., None],
        work: object,
        calls: int,
    ) -> dict[str, Measured]:
        """`start` is the method of Caller that takes `work`. Of the calls, `calls` count."""
        results = {runtime: Measured() for runtime in runtimes}
        turns = [UNCOUNTED, *map(len, np.array_split(range(calls), min(TURNS, calls)))]
        with ExitStack() as stack:
            workers = {each: stack.enter_context(Worker(each, Caller)) for each in runtimes}
            for runtime, worker in workers.items():
                options = {
                    "threads": self.threads,
                    **({} if runtime in PEERS else self.quern_options),
                }
                worker.call(start, self.folder / name / cases.MODEL, work, options)
            for count in turns:
                outputs = {}
                for runtime, worker in workers.items():
                    times, outputs[runtime] = worker.call(Caller.turn, count)
                    results[runtime].times += times
                self._check(name, outputs)
            for runtime, worker in workers.items():
                del results[runtime].times[:UNCOUNTED]
                results[runtime].megabytes = worker.call(Caller.peak_megabytes)
        return results

    def _check(self, name: str, outputs: dict[str, list[np.ndarray]]) -> None:
        expected = outputs[PEERS[0]]
        for runtime, found in outputs.items():
            if name in DECODERS and not np.array_equal(found[1], expected[1]):
                raise RuntimeError(f"on {name}, {runtime} gives {found[1]}, not {expected[1]}")
            check(
                f"on {name}, {runtime}", found, expected, self.quern_options.get("precision", "f32")
            )


def _table(caption: str, bench: Bench, *more: str) -> Table:
    titles = ("work".ljust(14), "runtime".ljust(11), *more)
    return Table(f"{caption}; threads: {bench.threads}", *titles)


def _mixed(bench: Bench, names: list[str]) -> None:
    caption = "Mixed shapes, and quern's speed over the faster peer's"
    table = _table(caption, bench, "mean ms", "99% ms", "peak MB", "speed-up")
    speedups = []
    for name in names:
        feeds = bench.feeds(name)[: UNCOUNTED + bench.most_calls]
        results = bench.measure(name, [*LOADERS], Caller.start_feeds, feeds, len(feeds) - UNCOUNTED)
        speedups.append(min(results[peer].mean for peer in PEERS) / results[QUERN].mean)
        table.row(name, QUERN, *results[QUERN].cells(), f"{speedups[-1]:.2f}x")
        for peer in PEERS:
            table.row("", peer, *results[peer].cells())
    if len(names) > 1:
        table.row("geometric mean", *[""] * 4, f"{statistics.geometric_mean(speedups):.2f}x")


def new_extents_table(bench: Bench) -> Table:
    caption = "What the first call at a shape adds to its repeats, in medians over the shapes"
    return _table(caption, bench, "known ms", "adds ms", "adds   ")


def measure_new_extents(
    bench: Bench, model: str, runtimes: Sequence[str], repeat: Callable[[Feed], Feed] = dict
) -> dict[str, list[str]]:
    """Returns each runtime's cells for that table. `repeat` makes the feed of each call."""
    by_shapes = {tuple(a.shape for a in feed.values()): feed for feed in bench.feeds(model)}
    distinct = list(by_shapes.values())[: UNCOUNTED + min(NEW_SHAPES, bench.most_calls)]
    repeated = [repeat(feed) for feed in distinct[UNCOUNTED:] for _ in range(1 + REPEATS)]
    feeds = distinct[:UNCOUNTED] + repeated
    results = bench.measure(model, runtimes, Caller.start_feeds, feeds, len(repeated))
    cells = {}
    for runtime, measured in results.items():
        times = np.reshape(measured.times, (-1, 1 + REPEATS))
        first, known = times[:, 0], times[:, 1:].mean(axis=1)
        cells[runtime] = [
            milliseconds(float(np.median(known))),
            f"{np.median(first - known):.2f}",
            f"{np.median(first / known - 1):.1%}",
        ]
    return cells


def _new_extents(bench: Bench, names: list[str]) -> None:
    table = new_extents_table(bench)
    for name in names:
        for runtime, cells in measure_new_extents(bench, NEW_EXTENTS[name], [*LOADERS]).items():
            table.row(name if runtime == QUERN else "", runtime, *cells)


def _decoders(bench: Bench, names: list[str]) -> None:
    caption = f"Greedy decoding, with {PEERS[0]}'s tokens, and speed over its"
    table = _table(
        caption, bench, "context", "mean ms", "99% ms", "peak MB", "tokens/s", "speed-up"
    )
    for name in names:
        (prompt,) = bench.feeds(name)
        calls = min(cases.TOKENS - UNCOUNTED, bench.most_calls)
        results = bench.measure(name, [QUERN, TIED, *PEERS], Caller.start_tokens, prompt, calls)
        first = prompt["input_ids"].size + UNCOUNTED
        for runtime, measured in results.items():
            table.row(
                name if runtime == QUERN else "",
                runtime,
                f"{first}-{first + calls - 1}",
                *measured.cells(),
                f"{1e3 / measured.mean:.1f}",
                f"{results[PEERS[0]].mean / measured.mean:.2f}x",
            )


def export_missing(folder: Path, models: set[str]) -> None:
    if missing := sorted(name for name in models if not (folder / name).exists()):
        export = [sys.executable, "-m", "testing.bench.export_dynamic", str(folder), *missing]
        subprocess.run(export, stdout=sys.stderr, check=True)


def main(args: argparse.Namespace) -> None:
    tables = {_mixed: [*MIXED], _new_extents: [*NEW_EXTENTS], _decoders: [*DECODERS]}
    known = [name for names in tables.values() for name in names]
    if unknown := set(args.only) - set(known):
        raise RuntimeError(f"no row is named {min(unknown)}; there are {', '.join(known)}")
    wanted = args.only or known
    export_missing(args.folder, {NEW_EXTENTS.get(name, name) for name in wanted})

    print(machine.processor(), *(f"{peer} {metadata.version(peer)}" for peer in PEERS), sep="; ")
    for threads in args.threads:
        bench = Bench(args.folder, threads, dict(args.option), args.calls or sys.maxsize)
        for show, names in tables.items():
            if chosen := [name for name in names if name in wanted]:
                show(bench, chosen)
