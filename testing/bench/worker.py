"""A runtime in a process of its own, which is stopped between turns.

Thread pools spin for a while after a run. A stopped process cannot take time from the next one.
"""

import ctypes
import multiprocessing
import os
import re
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from testing.bench.builder import Feed
from testing.bench.runtimes import LOADERS
from testing.bench.timing import sample_ms

PR_SET_PDEATHSIG = 1
TURN_SECONDS = 0.1

# A run that takes so long fills the caches in a negligible part of its time.
LONG_RUN_MS = 200


def _megabytes(field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


class Peak:
    """The megabytes that this process has added, at most, since the object was made."""

    def __init__(self) -> None:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        self._before = _megabytes("VmRSS")

    def megabytes(self) -> float:
        return _megabytes("VmHWM") - self._before


class Host:
    """What a worker can be asked to do."""

    def __init__(self, runtime: str) -> None:
        self._load = LOADERS[runtime]

    def load(self, model: Path, feed: Feed, options: dict[str, object]) -> list[np.ndarray]:
        self._feed = feed
        self._loaded = self._load(model, feed, **options)
        self._loaded.run()
        return self.outputs()

    def outputs(self) -> list[np.ndarray]:
        return self._loaded.outputs()

    def sample(self, seconds: float) -> list[float]:
        first = sample_ms(self._loaded.run, seconds / 5)  # The others have emptied the caches.
        return first if first[0] > LONG_RUN_MS else sample_ms(self._loaded.run, seconds)

    def start(self, model: Path, feed: Feed, options: dict[str, object]) -> tuple[float, float]:
        """The milliseconds to load and run once, and the megabytes that this adds at its peak."""
        del self._loaded
        self._feed = feed
        peak = Peak()
        start = time.perf_counter()
        self._loaded = self._load(model, feed, **options)
        self._loaded.run()
        return (time.perf_counter() - start) * 1e3, peak.megabytes()


def _serve(make_host: Callable[[str], object], runtime: str, pipe: Connection) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # Stopped, it would stay for ever.
    host = make_host(runtime)
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send(method(host, *arguments))
        except Exception as error:
            pipe.send(RuntimeError(f"{runtime}: {error}"))


class Worker:
    def __init__(self, runtime: str, host: Callable[[str], object] = Host) -> None:
        context = multiprocessing.get_context("spawn")
        self._runtime = runtime
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(host, runtime, other_end))
        self._process.start()
        other_end.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def call(self, method: Callable[..., Any], *arguments: object) -> Any:
        """Calls one of the host's methods."""
        assert self._process.pid
        os.kill(self._process.pid, signal.SIGCONT)
        self._pipe.send((method, arguments))
        try:
            result = self._pipe.recv()
        except EOFError:
            raise RuntimeError(f"{self._runtime} crashed") from None
        os.kill(self._process.pid, signal.SIGSTOP)
        if isinstance(result, Exception):
            raise result
        return result


def median_ms_in_turns(workers: dict[str, Worker], rounds: int) -> dict[str, float]:
    """Times what each worker has loaded."""
    samples: dict[str, list[float]] = {name: [] for name in workers}
    order = list(workers)
    for _ in range(rounds):
        for name in order:
            samples[name] += workers[name].call(Host.sample, TURN_SECONDS)
        order.append(order.pop(0))
    return {name: statistics.median(times) for name, times in samples.items()}
