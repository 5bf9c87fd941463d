"""Times the `cpu` suite's networks in ONNX Runtime with quern's provider, beside each alone."""

import argparse
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

from testing.bench import machine
from testing.bench.builder import Feed
from testing.bench.report import Table, check, milliseconds
from testing.bench.runtimes import LOADERS, QUERN, Loaded, bind_onnxruntime
from testing.bench.suites import select
from testing.bench.worker import Host, Worker, median_ms_in_turns

PEER, PROVIDER = "onnxruntime", "provider"
RUNTIMES = (PEER, QUERN, PROVIDER)
PROVIDER_NAME = "QuernExecutionProvider"


def _load_with_provider(model: Path, feed: Feed, threads: int, **options: object) -> Loaded:
    import onnxruntime

    import quern

    if not any(device.ep_name == PROVIDER_NAME for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(PROVIDER_NAME, quern.ort_provider_path())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings.add_provider_for_devices(
        [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER_NAME],
        {name: str(value) for name, value in options.items()},
    )
    return bind_onnxruntime(onnxruntime.InferenceSession(model, settings, enable_fallback=0), feed)


class _Host(Host):
    def __init__(self, runtime: str) -> None:
        self._load = _load_with_provider if runtime == PROVIDER else LOADERS[runtime]


def _compare(threads: int, args: argparse.Namespace) -> None:
    table = Table(
        f"Threads: {threads}; milliseconds",
        "network".ljust(20),
        *(name.ljust(6) for name in RUNTIMES),
        "over quern alone",
    )
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker(name, _Host)) for name in RUNTIMES}
        for group in select("cpu", args.only):
            for name, make in group.items():
                network = make()
                model = network.save(args.scratch / f"{name}.onnx")
                outputs = {}
                for runtime, worker in workers.items():
                    options = {**(dict(args.option) if runtime != PEER else {}), "threads": threads}
                    outputs[runtime] = worker.call(Host.load, model, network.feed, options)
                    check(f"on {name}, {runtime}", outputs[runtime], outputs[PEER])
                times = median_ms_in_turns(workers, args.rounds)
                overhead = times[PROVIDER] / times[QUERN] - 1
                table.row(name, *map(milliseconds, times.values()), f"{overhead:+.1%}")


def main(args: argparse.Namespace) -> None:
    print(machine.processor(), f"{PEER} {metadata.version(PEER)}", sep="; ")
    for threads in args.threads:
        _compare(threads, args)
