"""Times quern through OpenCL beside PyTorch with cuDNN, cuBLAS and CLBlast on an NVIDIA GPU."""

import argparse
import dataclasses
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from testing.bench import clblast_peer, command, gpu_without_peer, layers, torch_peer
from testing.bench import image_networks as image
from testing.bench import one_bit_networks as one_bit
from testing.bench.builder import Builder, Network
from testing.bench.report import Table, check, milliseconds
from testing.bench.sequence_networks import wide_encoder
from testing.bench.timing import median_ms

RUNS = 200


@dataclass(frozen=True)
class Case:
    make: Callable[[], Network]
    precision: str
    peer: str = "cuDNN"


def sgemm(side: int) -> Network:
    b = Builder()
    return b.finish(b.op("MatMul", *(b.input(name, b.normal((side, side))) for name in "ab")))


CASES = {
    "resnet50_1_f32": Case(image.resnet50, "f32"),
    "resnet50_32_f32": Case(partial(image.resnet50, 32), "f32"),
    "mobilenet_v2_1_f32": Case(image.mobilenet_v2, "f32"),
    "resnet50_1_f16": Case(image.resnet50, "f16"),
    "resnet50_32_f16": Case(partial(image.resnet50, 32), "f16"),
    "mobilenet_v2_32_f16": Case(partial(image.mobilenet_v2, 32), "f16"),
    "unet_8_f16": Case(partial(image.unet, 8), "f16"),
    "one_bit_32_f16": Case(partial(one_bit.conv_stack, 256, 28, batch=32), "f16"),
    "encoder_1x128_f16": Case(partial(wide_encoder, 1, 128), "f16", "PyTorch"),
    "encoder_32x128_f16": Case(partial(wide_encoder, 32, 128), "f16", "PyTorch"),
    "encoder_4x1500_f16": Case(partial(wide_encoder, 4, 1500), "f16", "PyTorch"),
    "encoder_32x128_f32": Case(partial(wide_encoder, 32, 128), "f32", "PyTorch"),
    "sgemm_4096": Case(partial(sgemm, 4096), "f32", "cuBLAS"),
}


def _roofline(precision: str) -> layers.Roofline:
    """What cuBLAS reaches on a large product, and a large copy on the device."""
    matrix = torch.randn(8192, 8192, device="cuda")
    matrix = matrix.half() if precision == "f16" else matrix
    result = torch.empty_like(matrix)

    def seconds(run: Callable[[], object]) -> float:
        return median_ms(lambda: (run(), torch.cuda.synchronize()), 0.1) / 1e3

    return layers.Roofline(
        2 * len(matrix) ** 3 / seconds(lambda: torch.mm(matrix, matrix, out=result)),
        2 * matrix.nbytes / seconds(lambda: result.copy_(matrix)),
    )


class Trial:
    """One case, with caches of its own."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.name, self._args = name, args
        self._precision = CASES[name].precision
        self._network = CASES[name].make()
        self._folder = args.scratch / name
        self._folder.mkdir()
        self._model = self._network.save(self._folder / "model.onnx")
        self._options = {
            "target": "opencl",
            "precision": self._precision,
            "cache_dir": str(self._folder / "cache"),
            **dict(args.option),
        }
        self._tuning_s = ""

    def _tune(self, **options: object) -> None:
        options = {**self._options, "driver_cache": self._folder / "variants", **options}
        command.quern("tune", self._model, **options)

    def rehearse_tuning(self) -> None:
        """Times a first tuning, which is mostly building. Others may use the GPU meanwhile, so its
        winners are dropped."""
        start = time.perf_counter()
        self._tune(cache_dir=self._folder / "rehearsal")
        self._tuning_s = f"{time.perf_counter() - start:.0f}"

    def _checked_run_s(self, expected: np.ndarray) -> float:
        """The whole life of a process that runs the model once."""
        options = {**self._options, "output_dir": self._folder}
        took = command.first_result_ms(self._model, self._network.feed, **options) / 1e3
        check("quern", [np.load(self._folder / "output_0.npy")], [expected], self._precision)
        return took

    def _bench(self) -> dict[str, Any]:
        return command.bench(
            self._model, "--on-device", "--no-fallback", runs=RUNS, **self._options
        )

    def add_rows(self, table: Table) -> None:
        expected, peer = torch_peer.measure(
            self._network, self._precision, try_compiler=not self._args.no_compile
        )
        os.environ["CUDA_CACHE_PATH"] = str(self._folder / "driver")  # Or no start would be cold.
        starts = [f"{self._checked_run_s(expected):.1f}" for _ in ("cold", "warm")]
        result = self._bench()
        untuned, tuned, tuning = milliseconds(result["median_ms"]), "", self._tuning_s
        if not self._args.no_tune:
            self._tune()
            self._checked_run_s(expected)
            result = self._bench()
            tuned = milliseconds(result["median_ms"])

        def row(peer_name: str, peer_ms: float) -> None:
            ratio = f"{peer_ms / result['median_ms']:.2f}x"
            table.row(
                self.name, peer_name, milliseconds(peer_ms), untuned, tuned, ratio, tuning, *starts
            )

        row(CASES[self.name].peer, peer)
        if self.name.startswith("sgemm"):
            device = result["device"]
            product, peer = clblast_peer.measure(device, *self._network.feed.values())
            check("CLBlast", [product], [expected])
            row("CLBlast", peer)

    def print_layers(self) -> None:
        steps = layers.profile(self._model, self._network.feed, **self._options)
        if self._precision == "f16":  # A step counts its bytes in the model's own types.
            steps = [
                s if "binar" in s.implementation else dataclasses.replace(s, bytes=s.bytes / 2)
                for s in steps
            ]
        layers.print_layers(self.name, steps, _roofline(self._precision), self._args.rows)


def _precompile(cases: list[Case]) -> None:
    """torch.compile takes most of a minute for a network, so it does all of them at once."""
    workers = min(len(cases), os.cpu_count() or 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(torch_peer.precompile, c.make, c.precision) for c in cases]:
            job.result()


def _beside_peers(names: list[str], args: argparse.Namespace) -> None:
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no NVIDIA GPU")
    trials = [Trial(name, args) for name in names]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for trial in [] if args.no_tune else trials:
            pool.submit(trial.rehearse_tuning)  # If it fails, it will again below, and be reported.
        if not args.no_compile:
            _precompile([CASES[name] for name in names])

    table = Table(
        f"{torch.cuda.get_device_name()}; torch {torch.__version__}; milliseconds",
        *("network, batch".ljust(20), "peer   ", "peer's", "untuned", "tuned ", "speed-up"),
        *("tuning, s", "cold start, s", "warm start, s"),
    )
    finished = []
    for trial in trials:
        try:
            trial.add_rows(table)
            finished.append(trial)
        except (RuntimeError, OSError) as error:
            print(f"{trial.name}: {error}", file=sys.stderr)
    for trial in finished if args.rows else []:
        trial.print_layers()
    if len(finished) < len(names):
        raise RuntimeError("not every case could be timed")


def main(args: argparse.Namespace) -> None:
    known = [*CASES, *gpu_without_peer.ROWS]
    if unknown := set(args.only) - set(known):
        raise RuntimeError(f"no case is named {min(unknown)}; there are {', '.join(known)}")
    wanted = args.only or known
    if names := [name for name in wanted if name in CASES]:
        _beside_peers(names, args)
    for name, show in gpu_without_peer.ROWS.items():
        if name in wanted:
            show(args)
