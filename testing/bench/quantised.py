"""Quantised files, and float ones at precision=bf16, beside ONNX Runtime and OpenVINO, in turns.

A tie that rounds another way grows from layer to layer, so runtimes' outputs differ. Each is
measured by its noise instead: the root mean square of its distance from the float32 model's output,
over that of the output. quern's must be about that of ONNX Runtime on the same file.
"""

import argparse
import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from testing.bench import cases, machine, quantised_accuracy
from testing.bench.builder import Feed
from testing.bench.callers import TIED, Caller
from testing.bench.quantised_models import Files
from testing.bench.report import Table, milliseconds
from testing.bench.runtimes import PEERS, QUERN, onnxruntime_session
from testing.bench.shapes import TURNS, UNCOUNTED
from testing.bench.suites import SUITES
from testing.bench.worker import Host, Worker, median_ms_in_turns

NETWORKS = ("resnet50", "mobilenet_v2", "yolo", "minilm")
DECODERS = ("distilgpt2_int8", "decoder_int8", "decoder_int4")
IN_BF16 = ("resnet50_bf16", "mobilenet_v2_bf16", "unet_bf16", "encoder_bf16")
ACCURACY = {"demo": quantised_accuracy.demo, "pretrained": quantised_accuracy.pretrained}

ONNXRUNTIME, OPENVINO = PEERS
MOST_NOISE = 1.25  # Times ONNX Runtime's.

# By its label: a runtime and its options.
Contenders = dict[str, tuple[str, dict[str, Any]]]

# Either precision may be OpenVINO's faster one for what a file leaves in floats.
PEERS_AT_THEIR_BEST: Contenders = {
    ONNXRUNTIME: (ONNXRUNTIME, {}),
    OPENVINO: (OPENVINO, {}),
    f"{OPENVINO}, bf16": (OPENVINO, {"precision": "bf16"}),
}


def noise_of(outputs: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    pairs = zip(outputs, expected, strict=True)
    return max(
        float(np.linalg.norm(found - right) / np.linalg.norm(right)) for found, right in pairs
    )


def check_noise(name: str, noises: dict[str, float]) -> None:
    for label, noise in noises.items():
        if label.startswith(QUERN) and not noise <= MOST_NOISE * noises[ONNXRUNTIME]:
            raise RuntimeError(
                f"on {name}, {label} has a noise of {noise:.2g}, "
                f"and {ONNXRUNTIME} of {noises[ONNXRUNTIME]:.2g}"
            )


class Bench:
    def __init__(self, files: Files, threads: int, args: argparse.Namespace) -> None:
        self._files, self._threads, self._args = files, threads, args

    def _ours(self, **options: object) -> tuple[str, dict[str, Any]]:
        return QUERN, {"fallback": False, **options, **dict(self._args.option)}

    def _table(self, caption: str, *more: str) -> Table:
        titles = ("model".ljust(17), "runtime".ljust(18), *more, "speed-up")
        return Table(f"{caption}; threads: {self._threads}", *titles)

    def _measure(
        self, contenders: Contenders, model: Path, original: Path, feed: Feed
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Returns each one's median milliseconds, and its noise."""
        expected = onnxruntime_session(original, 1).run(None, feed)
        with ExitStack() as stack:
            workers, noises = {}, {}
            for label, (runtime, options) in contenders.items():
                workers[label] = stack.enter_context(Worker(runtime))
                settings = options | {"threads": self._threads}
                noises[label] = noise_of(
                    workers[label].call(Host.load, model, feed, settings), expected
                )
            return median_ms_in_turns(workers, self._args.rounds), noises

    @staticmethod
    def _rows(table: Table, name: str, times: dict[str, float], *more: dict[str, str]) -> float:
        """Returns quern's speed over the fastest peer's."""
        best = min(time for label, time in times.items() if not label.startswith(QUERN))
        for label, time in times.items():
            table.row(
                name if label == QUERN else "",
                label,
                milliseconds(time),
                *(column[label] for column in more),
                f"{best / time:.2f}x" if label.startswith(QUERN) else "",
            )
        return best / times[QUERN]

    @staticmethod
    def _mean(table: Table, speedups: list[float]) -> None:
        if len(speedups) > 1:
            table.row("geometric mean", "", "", "", f"{statistics.geometric_mean(speedups):.2f}x")

    def networks(self, names: list[str]) -> None:
        table = self._table("int8, and quern's speed over the fastest peer's", "ms    ", "noise ")
        capped = {f"{QUERN}, {isa}": self._ours(max_cpu_isa=isa) for isa in self._args.isa}
        contenders = {QUERN: self._ours(), **capped, **PEERS_AT_THEIR_BEST}
        speedups = []
        for name in names:
            each = self._files.network(name)
            times, noises = self._measure(contenders, each.model, each.original, each.feed)
            speedups.append(self._rows(table, name, times, _percentages(noises)))
            check_noise(name, noises)
        self._mean(table, speedups)

    def in_bf16(self, names: list[str]) -> None:
        if not machine.has("avx512_bf16"):
            # OpenVINO would emulate it, many times slower than its own float32.
            print("\nFloat files at precision=bf16 are left out: this processor has no bf16")
            return
        table = self._table("Float files at precision=bf16", "ms    ", "noise ")
        peer = f"{OPENVINO}, bf16"
        contenders = {QUERN: self._ours(precision="bf16"), peer: PEERS_AT_THEIR_BEST[peer]}
        speedups = []
        for name in names:
            network = SUITES["cpu"][0][name.removesuffix("_bf16")]()
            model = network.save(self._args.scratch / f"{name}.onnx")
            times, noises = self._measure(contenders, model, model, network.feed)
            speedups.append(self._rows(table, name, times, _percentages(noises)))
        self._mean(table, speedups)

    def decoders(self, names: list[str]) -> None:
        caption = "A token of greedy decoding, as in `shapes`; the noise is that of the first"
        table = self._table(caption, "mean ms", "noise ", "peak MB")
        options = dict(self._args.option)
        contenders = {QUERN: (QUERN, options), TIED: (TIED, options), **PEERS_AT_THEIR_BEST}
        for name in names:
            each = self._files.decoder(name)
            scores = onnxruntime_session(each.original, 0).run(None, each.feed)[0][0, -1]
            samples: dict[str, list[float]] = {label: [] for label in contenders}
            with ExitStack() as stack:
                workers, noises = {}, {}
                for label, (runtime, own) in contenders.items():
                    worker = workers[label] = stack.enter_context(Worker(runtime, Caller))
                    settings = own | {"threads": self._threads}
                    worker.call(Caller.start_tokens, each.model, each.feed, settings)
                    noises[label] = noise_of(worker.call(Caller.turn, 1)[1][:1], [scores])
                    worker.call(Caller.turn, UNCOUNTED - 1)
                for _ in range(TURNS):
                    for label, worker in workers.items():
                        count = (cases.TOKENS - UNCOUNTED) // TURNS
                        samples[label] += worker.call(Caller.turn, count)[0]
                peaks = {
                    label: f"{worker.call(Caller.peak_megabytes):.0f}"
                    for label, worker in workers.items()
                }
            times = {label: statistics.fmean(series) for label, series in samples.items()}
            self._rows(table, name, times, _percentages(noises), peaks)
            check_noise(name, noises)


def _percentages(noises: dict[str, float]) -> dict[str, str]:
    return {label: f"{noise:.2%}" for label, noise in noises.items()}


def main(args: argparse.Namespace) -> None:
    known = [*NETWORKS, *DECODERS, *IN_BF16, *ACCURACY]
    if unknown := set(args.only) - set(known):
        raise RuntimeError(f"no row is named {min(unknown)}; there are {', '.join(known)}")
    wanted = args.only or known
    files = Files(args.folder, args.scratch)
    print(machine.processor(), *(f"{peer} {metadata.version(peer)}" for peer in PEERS), sep="; ")
    for threads in args.threads:
        bench = Bench(files, threads, args)
        tables: dict[Callable[[list[str]], None], Sequence[str]] = {
            bench.networks: NETWORKS,
            bench.decoders: DECODERS,
            bench.in_bf16: IN_BF16,
        }
        for show, names in tables.items():
            if chosen := [name for name in names if name in wanted]:
                show(chosen)
    for name, check in ACCURACY.items():
        if name in wanted:
            check(files, dict(args.option))
