"""Times quern through OpenCL beside PyTorch with cuDNN, cuBLAS and CLBlast on an NVIDIA GPU."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

import quern
from testing.bench import clblast_peer, command, layers, torch_peer
from testing.bench import image_networks as image
from testing.bench import one_bit_networks as one_bit
from testing.bench.builder import Builder, Network
from testing.bench.report import Table, check, milliseconds
from testing.bench.timing import median_ms

RUNS = 100


@dataclass(frozen=True)
class Case:
    make: Callable[[], Network]
    precision: str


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
    "sgemm_4096": Case(partial(sgemm, 4096), "f32"),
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
        self._model = self._network.save(args.scratch / f"{name}.onnx")
        self._options = {
            "target": "opencl",
            "precision": self._precision,
            "cache_dir": str(args.scratch / name),
            **dict(args.option),
        }

    def _quern_ms(self, expected: np.ndarray) -> float:
        session = quern.InferenceSession(self._model, fallback=False, **self._options)
        check("quern", session.run(None, self._network.feed), [expected], self._precision)
        self._device = session.device.name
        del session
        result = command.bench(self._model, "--on-device", runs=RUNS, **self._options)
        return float(result["median_ms"])

    def add_rows(self, table: Table) -> None:
        feed, inputs = self._network.feed, list(self._network.feed.values())
        cold, warm = (command.first_result_ms(self._model, feed, **self._options) for _ in "12")
        expected, peer = torch_peer.measure(
            self._network.model, inputs, self._precision, try_compiler=not self._args.no_compile
        )
        best = untuned = self._quern_ms(expected)
        tuned = ""
        if not self._args.no_tune:
            command.quern("tune", self._model, **self._options)
            best = self._quern_ms(expected)
            tuned = milliseconds(best)

        def row(peer_name: str, time: float) -> None:
            ours = (milliseconds(untuned), tuned, f"{time / best:.2f}x")
            starts = (f"{cold / 1e3:.1f}", f"{warm / 1e3:.1f}")
            table.row(self.name, peer_name, milliseconds(time), *ours, *starts)

        is_sgemm = self.name.startswith("sgemm")
        row("cuBLAS" if is_sgemm else "cuDNN", peer)
        if is_sgemm:
            product, time = clblast_peer.measure(self._device, *inputs)
            check("CLBlast", [product], [expected])
            row("CLBlast", time)

    def print_layers(self) -> None:
        steps = layers.profile(self._model, self._network.feed, **self._options)
        layers.print_layers(self.name, steps, _roofline(self._precision), self._args.rows)


def main(args: argparse.Namespace) -> None:
    if unknown := set(args.only) - set(CASES):
        raise RuntimeError(f"no case is named {min(unknown)}; there are {', '.join(CASES)}")
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no NVIDIA GPU")
    table = Table(
        f"{torch.cuda.get_device_name()}; torch {torch.__version__}; milliseconds",
        *("network, batch".ljust(20), "peer   ", "peer's", "untuned", "tuned ", "speed-up"),
        *("cold start, s", "warm start, s"),
    )
    finished = []
    for name in args.only or CASES:
        trial = Trial(name, args)
        try:
            trial.add_rows(table)
            finished.append(trial)
        except (RuntimeError, OSError) as error:
            print(f"{name}: {error}", file=sys.stderr)
    for trial in finished if args.rows else []:
        trial.print_layers()
    if len(finished) < len(args.only or CASES):
        raise RuntimeError("not every case could be timed")
