"""The rows of the suite `gpu` that PyTorch has no counterpart for. Any OpenCL device runs them."""

import argparse
import copy
import os
import sys
from functools import partial
from pathlib import Path

from testing.bench import cases, command, image_networks, quantised, quantised_models, shapes
from testing.bench.builder import Network
from testing.bench.callers import TIED, Caller
from testing.bench.report import Table, milliseconds
from testing.bench.runtimes import PEERS, QUERN, load_quern, onnxruntime_session

RUNS = 200
ONNXRUNTIME = PEERS[0]


def _options(args: argparse.Namespace) -> dict[str, str]:
    return {"target": "opencl", "cache_dir": str(args.scratch / "cache"), **dict(args.option)}


def int8(name: str, network: Network, args: argparse.Namespace) -> None:
    """A file from ONNX Runtime's quantiser, beside the float one at f16."""
    feed, options = network.feed, _options(args)
    original = network.save(args.scratch / f"{name}.onnx")
    files = quantised_models.Files(args.folder, args.scratch)
    model = files.quantised(name, partial(quantised_models.static, [feed]), original, feed).model

    def timed_ms(file: Path, precision: str) -> float:
        settings = options | {"precision": precision}
        if not args.no_tune:
            command.quern("tune", file, **settings)
        result = command.bench(file, "--on-device", "--no-fallback", runs=RUNS, **settings)
        return float(result["median_ms"])

    times = {"float, at f16": timed_ms(original, "f16"), "int8": timed_ms(model, "f32")}
    expected = onnxruntime_session(original, 0).run(None, feed)
    loaded = load_quern(model, feed, **options)
    loaded.run()
    outputs = {
        QUERN: loaded.outputs(),
        ONNXRUNTIME: onnxruntime_session(model, 0).run(None, feed),
    }
    quantised.check_noise(
        name, {who: quantised.noise_of(found, expected) for who, found in outputs.items()}
    )
    table = Table(name, "file".ljust(13), "ms    ", "speed-up")
    for label, time in times.items():
        table.row(label, milliseconds(time), f"{times['float, at f16'] / time:.2f}x")


def _shapes_bench(args: argparse.Namespace, *models: str) -> shapes.Bench:
    folder = args.folder.with_name("shapes")
    shapes.export_missing(folder, set(models))
    return shapes.Bench(folder, os.cpu_count() or 1, _options(args), sys.maxsize)


def new_extents(args: argparse.Namespace) -> None:
    """Each call has a copy of its input, or the repeats alone would upload it from the caches."""
    models = "encoder", "recogniser", "detector"
    bench = _shapes_bench(args, *models)
    table = shapes.new_extents_table(bench)
    for model in models:
        cells = shapes.measure_new_extents(bench, model, [QUERN, ONNXRUNTIME], copy.deepcopy)
        table.row(model, QUERN, *cells[QUERN])


def token(args: argparse.Namespace) -> None:
    """The decoder of the suite `shapes`, whose tokens have to be ONNX Runtime's."""
    bench = _shapes_bench(args, "decoder")
    (prompt,) = bench.feeds("decoder")
    calls = cases.TOKENS - shapes.UNCOUNTED
    results = bench.measure(
        "decoder", [QUERN, TIED, ONNXRUNTIME], Caller.start_tokens, prompt, calls
    )
    table = Table("A token of the 8-layer decoder", "cache   ", "mean ms", "99% ms")
    for label, runtime in (("fed back", QUERN), ("tied", TIED)):
        table.row(label, *results[runtime].cells()[:2])


ROWS = {
    "resnet50_32_int8": lambda args: int8("resnet50_32", image_networks.resnet50(32), args),
    "decoder_token": token,
    "new_extents": new_extents,
}
