"""ONNX Runtime's option classes. docs/python.md says which fields have an effect."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum

from quern._handles import Instance
from quern.errors import CancelledError


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """The first three have an effect. The others cannot change a result, and quern needs none."""

    intra_op_num_threads: int = 0
    enable_profiling: bool = False
    profile_file_prefix: str = "quern_profile"
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        """Needless here, since each shape that a session meets gets a plan of its own."""


@dataclass
class _Runs:
    threads: dict[Instance, int] = field(default_factory=dict)
    lock: threading.RLock = field(default_factory=threading.RLock)


@dataclass(slots=True)
class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _terminate: bool = False
    _runs: dict[int, _Runs] = field(default_factory=dict, repr=False)  # By process.

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        # A cancellation misses a run that is only about to start, so it is repeated.
        while self._terminate and self._cancel_runs():
            time.sleep(0.001)

    def _own_runs(self) -> _Runs:
        """In a forked child, the parent's runs never end and its lock may be held for ever."""
        pid = os.getpid()
        return self._runs.get(pid) or self._runs.setdefault(pid, _Runs())

    def _cancel_runs(self) -> bool:
        """Whether there were any. A signal handler cannot wait for the run that it interrupts."""
        runs = self._own_runs()
        with runs.lock:
            others = [run for run, ident in runs.threads.items() if ident != threading.get_ident()]
            for instance in others:
                instance.cancel()
        return bool(others)

    @contextmanager
    def _watching(self, instance: Instance) -> Iterator[None]:
        runs = self._own_runs()
        with runs.lock:
            runs.threads[instance] = threading.get_ident()
        try:
            if self._terminate:
                raise CancelledError("the run's options have `terminate` set")
            yield
        finally:
            with runs.lock:
                del runs.threads[instance]


def set_default_logger_severity(level: int) -> None:
    """Has no effect, since quern never prints."""
