"""ONNX Runtime's execution providers, as names for quern's targets."""

from collections.abc import Mapping, Sequence
from typing import Any

from quern._handles import devices
from quern._warnings import warn
from quern.errors import InvalidArgumentError, NotFoundError, UnavailableError

Provider = str | tuple[str, Mapping[str, Any]]

CPU = "CPUExecutionProvider"
_CLOUD = "AzureExecutionProvider"  # ONNX Runtime lists it everywhere, and it takes no usual node.
_NAMES = {"cpu": CPU, "opencl": "OpenCLExecutionProvider", "clvk": "CLVKExecutionProvider"}
_TARGETS = {name: target for target, name in _NAMES.items()}
_GPU_PROVIDERS = {
    f"{name}ExecutionProvider" for name in ("CUDA", "Dml", "MIGraphX", "ROCM", "Tensorrt", "WebGpu")
}
_GPU_DEVICE_TYPES = ("cuda", "dml", "gpu", "webgpu")


def provider_name(target: str) -> str:
    return _NAMES.get(target, f"{target}ExecutionProvider")


def get_all_providers() -> list[str]:
    """The names that mean something to quern, whether or not this machine has such a device."""
    return [*sorted(_GPU_PROVIDERS), *reversed(_NAMES.values())]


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


def choose_device(device_type: str, device_id: int) -> dict[str, object]:
    """Returns the engine options for an OrtValue's device; none for the host."""
    name, number = device_type.lower(), device_id or None  # 0 is the default, and so means any.
    if name == "cpu":
        return {}
    if name not in _GPU_DEVICE_TYPES:
        return {"target": name, "device": number}
    if chosen := _gpu(number):
        return chosen
    raise UnavailableError(f"{device_type!r} means a GPU, and OpenCL reaches none here")


def choose(
    providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]] | None
) -> dict[str, object]:
    """Returns the engine options for the first provider that this machine can serve."""
    if provider_options and len(provider_options) != len(providers):
        raise InvalidArgumentError("providers and provider_options differ in length")
    for index, provider in enumerate(providers):
        options = provider_options[index] if provider_options else {}
        name, options = (provider, options) if isinstance(provider, str) else provider
        if name == CPU:
            break
        if name in _GPU_PROVIDERS:
            if chosen := _gpu(options.get("device_id")):
                return chosen
        elif name == _CLOUD:
            continue
        elif name in get_available_providers():
            target = _TARGETS.get(name, name.removesuffix("ExecutionProvider"))
            return {"target": target, "device": options.get("device_id")}
        warn(f"quern has no device here for {name}, and passes over it")
    return {}
