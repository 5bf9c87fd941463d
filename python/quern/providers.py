"""ONNX Runtime's execution providers, as names for quern's targets."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from quern._handles import devices
from quern.errors import NotFoundError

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


def _gpu(device_id: int | str | None) -> dict[str, object]:
    """Counts the GPUs of the first target that has any; `device` counts its emulators too."""
    found = devices()
    target = next((device.target for device in found if device.kind == "gpu"), None)
    if target is None:
        return {}
    if device_id is None:
        return {"target": target, "device": None}
    number = int(device_id)
    kinds = [device.kind for device in found if device.target == target]
    gpus = [index for index, kind in enumerate(kinds) if kind == "gpu"]
    if not 0 <= number < len(gpus):
        raise NotFoundError(f"device_id is {number}, but {target} has GPUs 0 to {len(gpus) - 1}")
    return {"target": target, "device": gpus[number]}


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
            if chosen := _gpu(options.get("device_id")):
                return chosen
        elif name in get_available_providers():
            target = _TARGETS.get(name, name.removesuffix("ExecutionProvider"))
            return {"target": target, "device": options.get("device_id")}
        warnings.warn(f"quern has no device here for {name}, and passes over it", stacklevel=3)
    return {}
