"""Measures quern. QUERN_PREFIX names an installed tree; without it, ./dev builds one."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quern-dev"


def _option(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    suites = parser.add_subparsers(dest="suite", metavar="SUITE", help="cpu by default")

    def suite(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        result = suites.add_parser(name, help=summary, description=summary)
        result.set_defaults(module=module)
        result.add_argument(
            "--option",
            type=_option,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="an option for quern's engine, such as winograd=false or target=opencl",
        )
        return result

    cpu = suite("cpu", "compare", "float networks beside ONNX Runtime and OpenVINO")
    binary = suite("binary", "compare", "one-bit networks beside the same peers")
    suite("binarization", "binarization", "the last part of `binary`, alone")
    operators = suite("operators", "compare", "indexing, sorting and sampling, beside the peers")
    recurrent = suite("recurrent", "recurrent", "LSTM, GRU and DFT: start-up, memory and speed")
    shapes = suite("shapes", "shapes", "inputs whose shapes keep changing, and decoders")
    quantised = suite("quantised", "quantised", "int8, four bits and bf16: speed and accuracy")
    layers = suite("layers", "layers", "each layer's share of the time and of the CPU's limit")
    arm = suite("arm", "arm", "instructions executed on AArch64, beside ONNX Runtime, under QEMU")
    scaling = suite("scaling", "scaling", "a model of many cores, and two callers at once")
    startup = suite("startup", "startup", "first result, peak memory, new sizes, size of the files")
    growth = suite("growth", "growth", "the cost of loading 20,000 nodes against 2,000")
    pretrained = suite("pretrained", "pretrained", "outputs of pretrained models on real inputs")
    clients = suite("clients", "clients", "libraries for ONNX Runtime, through the patch")
    provider = suite("provider", "provider", "ONNX Runtime with quern's provider, and each alone")
    gpu = suite("gpu", "gpu", "OpenCL beside cuDNN, cuBLAS and CLBlast")
    windows = suite("windows", "windows", "the build for Windows, under Wine, beside Linux's")

    compared = cpu, binary, operators
    for each in (*compared, recurrent, shapes, quantised, layers, scaling, growth, pretrained, gpu):
        each.add_argument("--only", nargs="+", default=[], metavar="NETWORK")
    for each in (*compared, recurrent, shapes, quantised, layers, startup):
        each.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    provider.add_argument("--only", nargs="+", default=[], metavar="NETWORK")
    provider.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    for each in (*compared, quantised, provider):
        each.add_argument("--rounds", type=int, default=15, help="turns for each runtime")
    windows.add_argument("--only", nargs="+", default=[], metavar="NETWORK")
    windows.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    windows.add_argument("--rounds", type=int, default=5, help="turns for each build")
    windows.add_argument("--windows-prefix", type=Path, default=CACHE / "bench-windows")
    for each in compared:
        each.add_argument("--chart", type=Path, metavar="FILE.svg")
    recurrent.add_argument("--rounds", type=int, default=3, help="turns for each runtime")
    scaling.add_argument("--cores", nargs="+", type=int, default=[4, 8, 16, 32, 64], metavar="N")
    scaling.add_argument("--bandwidth", type=float, default=100, help="of all cores, in GB/s")
    for each in (layers, scaling, gpu):
        each.add_argument("--rows", type=int, default=12, help="how many layers to list")
    for name, each in (("pretrained", pretrained), ("shapes", shapes), ("quantised", quantised)):
        each.add_argument("--folder", type=Path, default=CACHE / name)
    arm.add_argument("--only", nargs="+", default=[], metavar="NETWORK")
    arm.add_argument("--cpu", nargs="+", default=["neoverse-n1"], help="as QEMU names them")
    arm.add_argument("--no-peer", action="store_true", help="count quern's alone")
    arm.add_argument("--folder", type=Path, default=CACHE / "quantised")
    clients.add_argument("--only", nargs="+", default=[], metavar="LIBRARY")
    clients.add_argument("--rounds", type=int, default=2, help="passes through the inputs")
    clients.add_argument("--folder", type=Path, default=CACHE / "clients")
    gpu.add_argument("--folder", type=Path, default=CACHE / "gpu")
    pretrained.add_argument("--no-export", action="store_true", help="take what the folder holds")
    shapes.add_argument("--calls", type=int, metavar="N", help="time at most so many in each row")
    quantised.add_argument(
        "--isa", nargs="+", default=[], metavar="NAME", help="time int8 under each max_cpu_isa too"
    )
    gpu.add_argument("--no-tune", action="store_true", help="time quern's defaults alone")
    gpu.add_argument("--no-compile", action="store_true", help="deny the peer torch.compile")
    return parser


def main() -> None:
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        arguments.insert(0, "cpu")
    args = _parser().parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = Path(scratch)
        try:
            importlib.import_module(f"testing.bench.{args.module}").main(args)
        except RuntimeError as error:
            sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
