"""The command for Windows, under Wine, beside Linux's own on the same machine.

They take turns, each a process of its own. Windows gives huge pages only to privileged accounts, so
Linux is also timed without its own, to show how much of a difference is due to them.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

from quern._system import PREFIX
from testing.bench import machine
from testing.bench.report import Table, check, milliseconds
from testing.bench.suites import select

NETWORKS = ["resnet50", "mobilenet_v2", "unet", "encoder"]
WINE = Path(__file__).parents[2] / "tools/toolchain/wine.sh"
PR_SET_THP_DISABLE = 41


def _forgo_huge_pages() -> None:
    if ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0))) != 0:
        raise OSError("cannot turn huge pages off")


def _command(*start: Path, prepare: Callable[[], None] | None = None) -> Callable[..., str]:
    def run(*arguments: object) -> str:
        command = [*map(str, (*start, *arguments))]
        result = subprocess.run(command, capture_output=True, text=True, preexec_fn=prepare)
        if result.returncode:
            raise RuntimeError(f"{' '.join(command)} failed: {result.stderr.strip()}")
        return result.stdout

    return run


def main(args: argparse.Namespace) -> None:
    linux = _command(PREFIX / "bin/quern")
    small_pages = _command(PREFIX / "bin/quern", prepare=_forgo_huge_pages)
    wine = _command(WINE, args.windows_prefix / "bin/quern.exe")
    options = [f"--{name.replace('_', '-')}={value}" for name, value in args.option]
    print(machine.processor())
    table = Table(
        "Median milliseconds; and Wine's time over Linux's, by medians and by the fastest runs",
        *("network".ljust(14), "threads", "Linux", "Linux, small pages", "Wine "),
        *("medians", "fastest", "medians, small pages"),
    )
    for group in select("cpu", args.only or NETWORKS):
        for name, make in group.items():
            network = make()
            flags = [network.save(args.scratch / "model.onnx"), "--no-fallback", *options]
            for index, (port, array) in enumerate(network.feed.items()):
                np.save(args.scratch / f"{index}.npy", array)
                flags.append(f"--input={port}={args.scratch}/{index}.npy")
            outputs = []
            for quern in (wine, linux):
                quern("run", *flags, "--output-dir", args.scratch)
                outputs.append([np.load(args.scratch / "output_0.npy")])
            check("Wine", outputs[0], outputs[1])

            for threads in args.threads:
                bench = "bench", *flags, "--json", f"--threads={threads}"
                rounds = [
                    [json.loads(quern(*bench)) for quern in (linux, small_pages, wine)]
                    for _ in range(args.rounds)
                ]
                reports = list(zip(*rounds, strict=True))
                medians = [statistics.median(r["median_ms"] for r in each) for each in reports]
                least = [min(r["min_ms"] for r in each) for each in reports]
                ratios = medians[2] / medians[0], least[2] / least[0], medians[2] / medians[1]
                table.row(name, threads, *map(milliseconds, medians), *(f"{r:.2f}" for r in ratios))
