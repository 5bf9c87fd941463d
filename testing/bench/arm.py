"""The instructions that one run executes on AArch64, counted by QEMU, beside ONNX Runtime's.

A count says nothing of caches or of what a core does at once, but it needs no Arm machine.
"""

import argparse
import os
import subprocess
from pathlib import Path

import numpy as np

from testing.bench import image_networks
from testing.bench.quantised import ONNXRUNTIME, check_noise, noise_of
from testing.bench.quantised_models import Files
from testing.bench.report import Table, check
from testing.bench.runtimes import QUERN, onnxruntime_session

NETWORKS = ("resnet50", "mobilenet_v2", "resnet50_int8", "mobilenet_v2_int8")


def _build_plugin(scratch: Path) -> Path:
    plugin, source = scratch / "count.so", Path(__file__).with_name("count_instructions.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", plugin], check=True)
    return plugin


def _count(
    runtime: str, model: Path, cpu: str, plugin: Path, args: argparse.Namespace
) -> tuple[int, list[np.ndarray]]:
    """Returns the instructions of a second run on the inputs in feed.npz, and its outputs."""
    feed, outputs = args.scratch / "feed.npz", args.scratch / "outputs.npz"
    options = [f"{name}={value}" for name, value in args.option if runtime == QUERN]
    python = [os.environ["QUERN_PORT_PYTHON"], "-m", "testing.bench.arm_run"]
    counts = subprocess.run(
        [*python, runtime, model, feed, outputs, *options],
        env={**os.environ, "QEMU_CPU": cpu, "QEMU_PLUGIN": str(plugin)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return int(counts.stdout.split()[-1]), list(np.load(outputs).values())


def main(args: argparse.Namespace) -> None:
    plugin, files = _build_plugin(args.scratch), Files(args.folder, args.scratch)
    table = Table(
        "Millions of instructions in a run on one thread, under QEMU",
        *("network".ljust(17), "processor  ", QUERN.ljust(6), ONNXRUNTIME, "ratio"),
    )
    for name in args.only or NETWORKS:
        if name.endswith("_int8"):
            quantised = files.network(name.removesuffix("_int8"))
            model, original, feed = quantised.model, quantised.original, quantised.feed
        else:
            network = getattr(image_networks, name)()
            model = original = network.save(args.scratch / f"{name}.onnx")
            feed = network.feed
        np.savez(args.scratch / "feed.npz", allow_pickle=False, **feed)
        expected = onnxruntime_session(original, 1).run(None, feed)
        usual_noise = noise_of(onnxruntime_session(model, 1).run(None, feed), expected)

        for cpu in args.cpu:
            ours, outputs = _count(QUERN, model, cpu, plugin, args)
            if model == original:
                check(QUERN, outputs, expected)
            else:
                check_noise(name, {QUERN: noise_of(outputs, expected), ONNXRUNTIME: usual_noise})
            cells = [f"{ours / 1e6:.1f}"]
            if not args.no_peer:
                theirs, _ = _count(ONNXRUNTIME, model, cpu, plugin, args)
                cells += [f"{theirs / 1e6:.1f}", f"{ours / theirs:.2f}"]
            table.row(name, cpu, *cells)
