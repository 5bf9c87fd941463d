"""A runtime in a process of its own, which is stopped between turns.

Thread pools spin for a while after a run. A stopped process cannot take time from the next one.
"""

import ctypes
import multiprocessing
import os
import signal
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


class Host:
    """What a worker can be asked to do."""

    def __init__(self, runtime: str) -> None:
        self._load = LOADERS[runtime]

    def load(self, model: Path, feed: Feed, options: dict[str, object]) -> list[np.ndarray]:
        self._feed = feed
        self._loaded = self._load(model, feed, **options)
        self._loaded.run()
        return self._loaded.outputs()

    def sample(self, seconds: float) -> list[float]:
        sample_ms(self._loaded.run, seconds / 5)  # The others have emptied the caches.
        return sample_ms(self._loaded.run, seconds)

    def first_result_ms(self, model: Path, feed: Feed, options: dict[str, object]) -> float:
        del self._loaded
        start = time.perf_counter()
        self.load(model, feed, options)
        return (time.perf_counter() - start) * 1e3


def _serve(runtime: str, pipe: Connection) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # Stopped, it would stay for ever.
    host = Host(runtime)
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send(method(host, *arguments))
        except Exception as error:
            pipe.send(RuntimeError(f"{runtime}: {error}"))


class Worker:
    def __init__(self, runtime: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._runtime = runtime
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(runtime, other_end))
        self._process.start()
        other_end.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def call(self, method: Callable[..., Any], *arguments: object) -> Any:
        """Calls one of Host's methods."""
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
