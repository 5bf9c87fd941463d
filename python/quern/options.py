"""ONNX Runtime's option classes. docs/python.md says which fields have an effect."""

import copy
import operator
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from quern.errors import CancelledError, InvalidArgumentError, NotFoundError, UnsupportedError


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class MissingEntryError(NotFoundError, KeyError):
    """A RuntimeError, as in ONNX Runtime, and the KeyError that a mapping would raise."""


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise MissingEntryError(key)
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    """Those that have no effect cannot change a result, beyond its rounding."""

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
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    optimized_model_filepath: str = ""
    use_per_session_threads: bool = True

    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _extents_by_name: dict[object, int] = field(default_factory=dict, repr=False)
    _extents_by_denotation: dict[str, int] = field(default_factory=dict, repr=False)
    _initializers: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    _external_tensors: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    _external_files: dict[str, bytes] = field(default_factory=dict, repr=False)
    _providers: list[tuple[str, dict[str, str]]] = field(default_factory=list, repr=False)
    _policy: int | None = field(default=None, repr=False)
    _is_cancelled: bool = field(default=False, repr=False)

    # These mean something only to ONNX Runtime, if the patch hands it the session.
    _operator_libraries: list[str] = field(default_factory=list, repr=False)
    _provider_devices: list[tuple[Any, Any]] = field(default_factory=list, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        self._extents_by_name[name] = operator.index(extent)

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int) -> None:
        self._extents_by_denotation[denotation.lower()] = operator.index(extent)

    def add_initializer(self, name: str, value: Any) -> None:
        """Replaces that initializer by an OrtValue, in each model that has one of the name."""
        if name in self._initializers:
            raise InvalidArgumentError(f"a value for {name!r} has been added already")
        self._initializers[name] = value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any]) -> None:
        self._external_tensors |= {n: value.numpy() for n, value in zip(names, values, strict=True)}

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._external_files[name] = bytes(memoryview(buffer).cast("B")[:length])

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        self._providers.append((name, dict(options)))

    def add_provider_for_devices(self, devices: Sequence[Any], options: Mapping[str, str]) -> None:
        self._provider_devices.append((devices, options))

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        self._policy = int(policy)

    def has_providers(self) -> bool:
        return bool(self._providers or self._provider_devices) or self._policy is not None

    def register_custom_ops_library(self, path: str) -> None:
        """quern does not load it, and so refuses a model that has any of its operators."""
        self._operator_libraries.append(path)

    def set_load_cancellation_flag(self, value: bool) -> None:
        self._is_cancelled = value

    def _snapshot(self) -> "SessionOptions":
        """Callers change their options for the next session. Initializers' elements are shared."""
        values = {each.name: copy.copy(getattr(self, each.name)) for each in fields(SessionOptions)}
        return SessionOptions(**values)

    def _check_supported(self) -> None:
        if self._is_cancelled:
            raise CancelledError("the session's options have their load cancellation flag set")
        if self._provider_devices:
            raise UnsupportedError("add_provider_for_devices names ONNX Runtime's own devices")
        if self._entries.get("ep.context_enable") == "1":
            raise UnsupportedError(
                "ep.context_enable asks for a file that only ONNX Runtime writes"
            )


class Cancellable(Protocol):
    def cancel(self) -> None: ...


@dataclass
class _Runs:
    threads: dict[Cancellable, int] = field(default_factory=dict)
    lock: threading.RLock = field(default_factory=threading.RLock)


@dataclass(slots=True)
class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _terminate: bool = False
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _adapters: list[Any] = field(default_factory=list, repr=False)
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

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: Any) -> None:
        self._adapters.append(adapter)

    def _check_supported(self) -> None:
        if self._adapters:
            raise UnsupportedError("quern reads no LoRA adapter; feed its parameters as inputs")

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
    def _watching(self, instance: Cancellable) -> Iterator[None]:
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
