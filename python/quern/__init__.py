"""quern runs ONNX models on the CPU and through OpenCL, behind ONNX Runtime's Python interface."""

from quern import _abi
from quern._handles import Device, devices
from quern.errors import (
    BadFileError,
    CancelledError,
    InvalidArgumentError,
    NotFoundError,
    OutOfMemoryError,
    QuernError,
    UnavailableError,
    UnsupportedError,
)
from quern.options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from quern.providers import get_available_providers, get_device
from quern.session import InferenceSession, ModelMetadata, NodeArg
from quern.tied import TiedSession

__version__: str = _abi.decode(_abi.version())

__all__ = [
    "BadFileError",
    "CancelledError",
    "Device",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgumentError",
    "ModelMetadata",
    "NodeArg",
    "NotFoundError",
    "OutOfMemoryError",
    "QuernError",
    "RunOptions",
    "SessionOptions",
    "TiedSession",
    "UnavailableError",
    "UnsupportedError",
    "devices",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
