"""Libraries that are written for ONNX Runtime, unchanged: on it, and on quern through the patch.

A call is timed whole, with what the library does before and after the model. Both runtimes get the
same calls, in turns, and every result is compared. The first call is reported apart.
"""

import argparse
import os
import statistics
import time
import warnings
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from testing.bench import machine
from testing.bench.clients_libraries import LIBRARIES
from testing.bench.report import Table, check, milliseconds
from testing.bench.runtimes import QUERN
from testing.bench.worker import Worker

PEER = "onnxruntime"
TURNS = 3  # For each pass through the inputs.


class Client:
    """A worker's host."""

    def __init__(self, runtime: str) -> None:
        self._runtime = runtime
        os.environ.update(HF_HUB_OFFLINE="1", ANONYMIZED_TELEMETRY="False")

    def load(self, library: str, folder: Path, options: dict[str, str]) -> None:
        if self._runtime == QUERN:
            import quern

            quern.patch_onnxruntime(**options)
            warnings.filterwarnings("error", "ONNX Runtime runs this model")
        np.random.seed(0)  # A library may fill its buffers with noise.
        self._call = LIBRARIES[library](folder)

    def turn(self, inputs: list[Any]) -> tuple[list[float], list[np.ndarray]]:
        """Returns each call's milliseconds, and all results."""
        times: list[float] = []
        results: list[np.ndarray] = []
        for each in inputs:
            start = time.perf_counter()
            result = self._call(each)
            times.append((time.perf_counter() - start) * 1e3)
            results += map(np.array, result)
        return times, results


def _measure(
    library: str, inputs: list[Any], args: argparse.Namespace
) -> tuple[dict[str, list[float]], float]:
    """Returns each runtime's times, and the largest difference between their results."""
    options = dict(args.option)
    parts = np.array_split(range(len(inputs)), min(TURNS, len(inputs)))
    turns = [inputs[:1]] + [inputs[part[0] : part[-1] + 1] for part in parts] * args.rounds
    times: dict[str, list[float]] = {QUERN: [], PEER: []}
    error = 0.0
    with ExitStack() as stack:
        workers = {runtime: stack.enter_context(Worker(runtime, Client)) for runtime in times}
        for worker in workers.values():
            worker.call(Client.load, library, args.folder, options)
        for turn in turns:
            results = {}
            for runtime, worker in workers.items():
                taken, results[runtime] = worker.call(Client.turn, turn)
                times[runtime] += taken
            if len(results[QUERN]) != len(results[PEER]):
                raise RuntimeError(f"{library} finds other things on {QUERN} than on {PEER}")
            precision = options.get("precision", "f32")
            error = max(error, check(library, results[QUERN], results[PEER], precision))
    return times, error


def main(args: argparse.Namespace) -> None:
    from testing.bench.clients_inputs import INPUTS, download_models  # Workers need none of it.

    if unknown := set(args.only) - set(LIBRARIES):
        raise RuntimeError(f"no library is named {min(unknown)}; there are {', '.join(LIBRARIES)}")
    download_models(args.folder)

    print(machine.processor(), f"{PEER} {metadata.version(PEER)}", sep="; ")
    table = Table(
        f"Milliseconds for a call; {QUERN}'s, and then {PEER}'s",
        *("library".ljust(28), "first call ", "mean of the rest", "speed-up", "difference"),
    )
    speedups = []
    for library in args.only or LIBRARIES:
        inputs = INPUTS[library](args.folder, np.random.default_rng(0))
        times, error = _measure(library, inputs, args)
        means = {runtime: statistics.fmean(taken[1:]) for runtime, taken in times.items()}
        speedups.append(means[PEER] / means[QUERN])
        table.row(
            f"{library} {metadata.version(library)}",
            ", ".join(milliseconds(taken[0]) for taken in times.values()),
            ", ".join(map(milliseconds, means.values())),
            f"{speedups[-1]:.2f}x",
            f"{error:.0e}" if error else "none",
        )
    if len(speedups) > 1:
        table.row("geometric mean", "", "", f"{statistics.geometric_mean(speedups):.2f}x")
