"""A session of the installed ONNX Runtime, behind quern's options, values and exceptions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import Any

from quern import errors
from quern._device import store
from quern._runner import Allocator
from quern.capi import onnxruntime_pybind11_state
from quern.options import RunOptions, SessionOptions
from quern.providers import CPU, Provider
from quern.values import OrtValue

# The real package, once a library has asked for it.
onnxruntime: Any = None


@contextmanager
def _raising_querns_errors() -> Iterator[None]:
    """Under the patch, libraries catch those."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith("onnxruntime"):
            raise
        kind = getattr(onnxruntime_pybind11_state, type(error).__name__, errors.QuernError)
        raise kind(str(error)) from error


def _copy_fields(ours: SessionOptions | RunOptions, theirs: Any) -> None:
    """Those that were left alone are skipped, since an older release may lack them."""
    for each in fields(ours):
        value = getattr(ours, each.name)
        if not each.name.startswith("_") and value != each.default:
            if isinstance(each.default, IntEnum):
                value = type(getattr(theirs, each.name))(int(value))
            setattr(theirs, each.name, value)


@dataclass(frozen=True, eq=False)
class _Termination:
    options: Any

    def cancel(self) -> None:
        self.options.terminate = True


class Installed:
    """It stands where quern's Compiled does, and the session answers all but `run` itself."""

    device_engine = None

    def __init__(
        self,
        model: bytes | Path,
        settings: SessionOptions,
        providers: Sequence[Provider] | None,
        provider_options: Sequence[Mapping[str, Any]] | None,
        disabled_optimizers: set[str],
    ) -> None:
        self._borrowed: list[Any] = []  # The session reads these OrtValues for as long as it lives.
        if providers and not self._is_available(providers[0]):  # It may be one of quern's.
            providers, provider_options = [CPU], None
        with _raising_querns_errors():
            self._session = onnxruntime.InferenceSession(
                model,
                self._translate(settings),
                providers,
                provider_options,
                disabled_optimizers=disabled_optimizers,
            )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        allocators: Mapping[str, Allocator],
    ) -> list[Any]:
        arrays = {n: v.numpy() if isinstance(v, OrtValue) else v for n, v in feed.items()}
        theirs = options and self._translate_for_run(options)
        watching = options._watching(_Termination(theirs)) if options else nullcontext()
        with watching, _raising_querns_errors():
            results = self._session.run(names, arrays, theirs)
        for index, name in enumerate(names or ()):
            if name in allocators:
                array = results[index]
                results[index] = store(array, allocators[name](array.shape, array.dtype))
        return results

    def _is_available(self, provider: Provider) -> bool:
        name = provider if isinstance(provider, str) else provider[0]
        return name in onnxruntime.get_available_providers()

    def _borrow(self, array: Any) -> Any:
        self._borrowed.append(onnxruntime.OrtValue.ortvalue_from_numpy(array))
        return self._borrowed[-1]

    def _translate(self, ours: SessionOptions) -> Any:
        theirs = onnxruntime.SessionOptions()
        _copy_fields(ours, theirs)
        for add, pairs in (
            (theirs.add_session_config_entry, ours._entries),
            (theirs.add_free_dimension_override_by_name, ours._extents_by_name),
            (theirs.add_free_dimension_override_by_denotation, ours._extents_by_denotation),
        ):
            for pair in pairs.items():
                add(*pair)
        for name, array in ours._initializers.items():
            theirs.add_initializer(name, self._borrow(array))
        if tensors := ours._external_tensors:
            theirs.add_external_initializers([*tensors], [*map(self._borrow, tensors.values())])
        if files := ours._external_files:
            contents = [*files.values()]
            theirs.add_external_initializers_from_files_in_memory(
                [*files], contents, [*map(len, contents)]
            )
        for path in ours._operator_libraries:
            theirs.register_custom_ops_library(path)
        for provider in filter(self._is_available, ours._providers):
            theirs.add_provider(*provider)
        for devices, provider_options in ours._provider_devices:
            theirs.add_provider_for_devices(devices, provider_options)
        if ours._policy is not None:
            policy = onnxruntime.OrtExecutionProviderDevicePolicy(ours._policy)
            theirs.set_provider_selection_policy(policy)
        return theirs

    def _translate_for_run(self, ours: RunOptions) -> Any:
        theirs = onnxruntime.RunOptions()
        _copy_fields(ours, theirs)
        for pair in ours._entries.items():
            theirs.add_run_config_entry(*pair)
        for adapter in ours._adapters:
            theirs.add_active_adapter(adapter)
        return theirs
