"""ONNX Runtime's exceptions, and what else its extension module offers to libraries."""

from quern import errors
from quern.environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from quern.metadata import ModelMetadata, NodeArg
from quern.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from quern.providers import get_all_providers, get_available_providers, get_device

# ONNX Runtime raises these two for whatever goes wrong in a node, so they catch everything.
Fail = RuntimeException = errors.QuernError

EPFail = errors.UnavailableError
InvalidArgument = errors.InvalidArgumentError
InvalidGraph = errors.InvalidGraphError
InvalidProtobuf = errors.BadFileError
ModelLoadCanceled = errors.CancelledError
NoSuchFile = NotFound = errors.NotFoundError
NotImplemented = errors.UnsupportedError


class _OnlyOnnxRuntimes(errors.QuernError):
    """quern never raises it, but libraries name it among what they catch."""


DeviceReset = EngineError = ModelLoaded = ModelRequiresCompilation = NoModel = _OnlyOnnxRuntimes

__all__ = [
    "DeviceReset",
    "EPFail",
    "EngineError",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelMetadata",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NodeArg",
    "NotFound",
    "NotImplemented",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
