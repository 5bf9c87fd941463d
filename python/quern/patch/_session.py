"""What differs from quern's own interface, for a library that believes it has ONNX Runtime."""

import os
from collections.abc import Sequence
from typing import Any

from quern import errors, session
from quern._device import engine_for
from quern._handles import Device
from quern._warnings import warn
from quern.options import SessionOptions
from quern.patch import _installed
from quern.providers import CPU, Provider, provider_name

# Those that the patch was given.
engine_options: dict[str, object] = {}

_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")


def _device() -> Device | None:
    """None for the CPU, for which no driver is loaded."""
    is_cpu = engine_options.get("target") in (None, "cpu")
    return None if is_cpu else engine_for(engine_options).device


def get_available_providers() -> list[str]:
    """Libraries take the first. So a GPU is listed only if the patch was asked for it."""
    device = _device()
    return list(dict.fromkeys([provider_name(device.target) if device else CPU, CPU]))


def get_device() -> str:
    device = _device()
    return "GPU" if device and device.kind == "gpu" else "CPU"


class InferenceSession(session.InferenceSession):
    """It has the patch's engine options, and hands what quern refuses to ONNX Runtime."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: session.ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        """Keywords that ONNX Runtime does not know are dropped, as it drops them."""
        self._patch_options = engine_options
        self._is_handed_over = False
        known = {name: kwargs[name] for name in _KEYWORDS if name in kwargs}
        super().__init__(path_or_bytes, sess_options, providers, provider_options, **known)

    def _compile(self) -> None:
        self._engine_options = dict(self._patch_options)
        self._is_handed_over = False
        super()._compile()

    def _recover(self, error: errors.QuernError) -> bool:
        may_leave = str(self._patch_options.get("fallback")).lower() != "false"
        is_refusal = isinstance(error, errors.InvalidGraphError) and not self._is_handed_over
        if not (is_refusal and may_leave and _installed.onnxruntime):
            return super()._recover(error)
        self._backend, self._is_handed_over = self._open_installed(), True
        warn(f"ONNX Runtime runs this model, since quern does not: {error}")
        return True

    def _save_optimized_model(self) -> None:
        """ONNX Runtime's tools create a session for the sake of this file."""
        if not _installed.onnxruntime:
            super()._save_optimized_model()
        elif not self._is_handed_over:
            self._open_installed()

    def _open_installed(self) -> _installed.Installed:
        return _installed.Installed(
            self._model, self._sess_options, *self._wanted, self._disabled_optimizers
        )
