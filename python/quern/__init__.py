"""quern runs ONNX models on the CPU and through OpenCL, behind ONNX Runtime's Python interface."""

from quern import _abi, capi
from quern._handles import Device, devices
from quern.binding import IOBinding
from quern.environment import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    create_and_register_allocator,
    disable_telemetry_events,
    enable_telemetry_events,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from quern.errors import (
    BadFileError,
    CancelledError,
    InvalidArgumentError,
    InvalidGraphError,
    NotFoundError,
    OutOfMemoryError,
    QuernError,
    UnavailableError,
    UnsupportedError,
)
from quern.metadata import ModelMetadata, NodeArg
from quern.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
    RunOptions,
    SessionOptions,
)
from quern.ort_provider import ort_provider_path
from quern.patch import patch_onnxruntime
from quern.providers import get_all_providers, get_available_providers, get_device
from quern.session import InferenceSession
from quern.tied import TiedSession
from quern.values import OrtValue, copy_tensors

__version__: str = _abi.decode(_abi.version())

__all__ = [
    "BadFileError",
    "CancelledError",
    "Device",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgumentError",
    "InvalidGraphError",
    "ModelMetadata",
    "NodeArg",
    "NotFoundError",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtExecutionProviderDevicePolicy",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "OutOfMemoryError",
    "QuernError",
    "RunOptions",
    "SessionOptions",
    "TiedSession",
    "UnavailableError",
    "UnsupportedError",
    "capi",
    "copy_tensors",
    "create_and_register_allocator",
    "devices",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "ort_provider_path",
    "patch_onnxruntime",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
