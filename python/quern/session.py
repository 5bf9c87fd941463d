"""InferenceSession, as scripts written for ONNX Runtime know it."""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from quern import _loading, environment, errors
from quern._compiled import Compiled
from quern._feeds import check_complete
from quern._handles import Device
from quern._runner import Allocator
from quern._trace import Trace
from quern._warnings import warn
from quern.binding import IOBinding
from quern.metadata import ModelMetadata, NodeArg
from quern.options import OrtExecutionProviderDevicePolicy, RunOptions, SessionOptions
from quern.providers import CPU, Provider, choose
from quern.tied import TiedSession
from quern.values import OrtValue

ProviderOptions = Sequence[Mapping[str, Any]]

_GPU_POLICIES = (
    OrtExecutionProviderDevicePolicy.PREFER_GPU,
    OrtExecutionProviderDevicePolicy.MAX_PERFORMANCE,
)


@cache
def _background_threads(pid: int) -> ThreadPoolExecutor:
    """A forked child lacks its parent's."""
    return ThreadPoolExecutor(os.cpu_count(), "quern")


def _engine_options_of(settings: SessionOptions) -> dict[str, object]:
    own_threads = settings.use_per_session_threads
    threads = settings.intra_op_num_threads if own_threads else environment.defaults.threads
    stays_on_device = settings._entries.get("session.disable_cpu_ep_fallback") == "1"
    return {
        "threads": threads if threads > 0 else None,
        "profile": settings.enable_profiling or None,
        "random_seed": environment.defaults.random_seed,
        "fallback": False if stays_on_device else None,
    }


class InferenceSession:
    """A model, ready to run. Threads may share it, and it pickles as its model and options.

    Other keywords are engine options, such as `target="opencl"`, `threads=2` or `fallback=False`.
    They take precedence over `sess_options` and `providers`.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: ProviderOptions | None = None,
        *,
        disabled_optimizers: Collection[str] | None = None,
        enable_fallback: bool | int = True,
        read_config_from_model: bool | int = False,
        **engine_options: object,
    ) -> None:
        # Libraries read these two, although they are private in ONNX Runtime too.
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            self._model: bytes | Path = bytes(path_or_bytes)
            self._model_bytes = self._model
        else:
            self._model, self._model_path = Path(path_or_bytes).absolute(), os.fspath(path_or_bytes)

        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options is {type(sess_options)}, and not quern's SessionOptions")
        self._sess_options = (sess_options or SessionOptions())._snapshot()
        self._disabled_optimizers = set(disabled_optimizers or ())
        if "FreeDimensionOverrideTransformer" in self._disabled_optimizers:
            self._sess_options._extents_by_name.clear()
            self._sess_options._extents_by_denotation.clear()
        self._enable_fallback = int(enable_fallback) == 1
        self._engine_options = engine_options
        self._open(providers, provider_options)

    def _open(
        self, providers: Sequence[Provider] | None, provider_options: ProviderOptions | None
    ) -> None:
        self._wanted = [providers] if isinstance(providers, str) else providers, provider_options
        self._profiling_start_time_ns = time.time_ns() if self._sess_options.enable_profiling else 0
        self._is_on_providers_device = False
        try:
            self._compile()
        except errors.QuernError as error:
            if not self._recover(error):
                raise
        if self._sess_options.optimized_model_filepath:
            self._save_optimized_model()

    def _compile(self) -> None:
        settings = self._sess_options
        settings._check_supported()
        graph = _loading.load(self._model, settings)
        options = _engine_options_of(settings) | self._choose_device() | self._engine_options
        trace = Trace(settings.profile_file_prefix) if settings.enable_profiling else None
        self._backend: Any = Compiled(graph, options, trace)

    def _choose_device(self) -> dict[str, object]:
        (providers, provider_options), settings = self._wanted, self._sess_options
        if "target" in self._engine_options:
            return {}
        if not providers and settings._policy in _GPU_POLICIES:
            return {"target": "auto"}
        self._is_on_providers_device = True  # Also if it turns out that there is no such device.
        chosen = choose(providers or settings._providers, provider_options)
        self._is_on_providers_device = bool(chosen)
        return chosen

    def _recover(self, error: errors.QuernError) -> bool:
        """Tries another backend, if a provider's device has failed. Says whether it has one."""
        is_devices = isinstance(error, errors.UnavailableError | errors.NotFoundError)
        if not (is_devices and self._is_on_providers_device and self._enable_fallback):
            return False
        warn(f"quern falls back to {CPU}: {error}")
        self._open([CPU], None)
        return True

    def _save_optimized_model(self) -> None:
        _loading.save_copy(self._model, self._sess_options)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_backend"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open(*self._wanted)

    @property
    def device(self) -> Device:
        return self._backend.device

    def get_inputs(self) -> list[NodeArg]:
        return self._backend.get_inputs()

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default, and so may be left out of a feed."""
        return self._backend.get_overridable_initializers()

    def get_outputs(self) -> list[NodeArg]:
        """Their shapes are as declared, and where that leaves an extent open, as inferred."""
        return self._backend.get_outputs()

    def get_modelmeta(self) -> ModelMetadata:
        return self._backend.get_modelmeta()

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._backend.get_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._backend.get_provider_options()

    # Libraries read these too.
    _inputs_meta = property(get_inputs)
    _outputs_meta = property(get_outputs)
    _model_meta = property(get_modelmeta)
    _providers = property(get_providers)
    _provider_options = property(get_provider_options)

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: ProviderOptions | None = None,
    ) -> None:
        """Compiles the model anew, for another device. No run may be under way."""
        self._engine_options.pop("target", None)
        self._engine_options.pop("device", None)
        self._open(providers, provider_options)

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def disable_fallback(self) -> None:
        """From now on, the failure of a provider's device is an error."""
        self._enable_fallback = False

    def end_profiling(self) -> str:
        """Writes the trace that `enable_profiling` asked for, and returns its file's name."""
        return self._backend.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[np.ndarray]:
        """Returns the named outputs, or all of them, as arrays that belong to the caller."""
        return self._run(output_names, input_feed, run_options, {})

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        arrays = self._run(output_names, input_dict_ort_values, run_options, {})
        return [OrtValue(array) for array in arrays]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[np.ndarray], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread calls `callback(outputs, user_data, error_message)`."""
        check_complete(input_feed, self.get_inputs())

        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self._run(output_names, feed, run_options, {}), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        # Asking for the result there has the executor log whatever the callback has raised.
        _background_threads(os.getpid()).submit(work).add_done_callback(Future.result)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise errors.InvalidArgumentError("the IOBinding belongs to another session")
        iobinding._run(run_options)

    def tie(self, ties: Mapping[str, str], initial: Mapping[str, Any] | None = None) -> TiedSession:
        """Starts a series of runs, in which each output in `ties` is the next run's input.

        `initial` has those inputs' first values. One of a fixed shape may be left out, for zeros.
        """
        return self._backend.tie(ties, initial or {})

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        allocators: Mapping[str, Allocator],
    ) -> list[Any]:
        try:
            return self._backend.run(names, feed, options, allocators)
        except errors.QuernError as error:
            if not self._recover(error):
                raise
        return self._backend.run(names, feed, options, allocators)
