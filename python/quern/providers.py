"""ONNX Runtime's execution providers, as names for quern's targets."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from quern._handles import devices

Provider = str | tuple[str, Mapping[str, Any]]

CPU = "CPUExecutionProvider"
_NAMES = {"cpu": CPU, "opencl": "OpenCLExecutionProvider", "clvk": "CLVKExecutionProvider"}
_TARGETS = {name: target for target, name in _NAMES.items()}
_GPU_PROVIDERS = {
    f"{name}ExecutionProvider" for name in ("CUDA", "Dml", "MIGraphX", "ROCM", "Tensorrt")
}


def provider_name(target: str) -> str:
    return _NAMES.get(target, f"{target}ExecutionProvider")


def get_available_providers() -> list[str]:
    """Best first: targets that have a GPU, the CPU, then drivers that only emulate a GPU."""
    ranked = sorted(devices(), key=lambda device: (device.kind == "cpu", device.target != "cpu"))
    return list(dict.fromkeys(provider_name(device.target) for device in ranked))


def get_device() -> str:
    return "GPU" if any(device.kind == "gpu" for device in devices()) else "CPU"


def choose(
    providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]] | None
) -> dict[str, object]:
    """Returns the engine options for the first provider that this machine can serve."""
    for index, provider in enumerate(providers):
        options = provider_options[index] if provider_options else {}
        name, options = (provider, options) if isinstance(provider, str) else provider
        if name == CPU:
            break
        if name in _GPU_PROVIDERS:
            gpus = [device for device in devices() if device.kind == "gpu"]
            if gpus:
                return {"target": gpus[0].target, "device": options.get("device_id")}
        elif name in get_available_providers():
            target = _TARGETS.get(name, name.removesuffix("ExecutionProvider"))
            return {"target": target, "device": options.get("device_id")}
        warnings.warn(f"quern has no device here for {name}, and passes over it", stacklevel=3)
    return {}
