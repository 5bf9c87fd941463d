"""quern/quern.h, as ctypes sees it. ctypes releases the GIL during every call."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

from quern import _system, errors

DEVICE_KINDS = {1: "cpu", 2: "gpu", 3: "accelerator"}
_EXCEPTIONS = {
    1: errors.CancelledError,
    3: errors.InvalidArgumentError,
    5: errors.NotFoundError,
    8: errors.OutOfMemoryError,
    11: errors.InvalidArgumentError,
    12: errors.UnsupportedError,
    14: errors.UnavailableError,
    15: errors.BadFileError,
}


def _struct(struct_name: str, **fields: Any) -> Any:
    members = [("struct_size", c_size_t), *fields.items()]
    return type(struct_name, (ctypes.Structure,), {"_fields_": members})


Tensor = _struct(
    "quern_tensor",
    type=c_int32,
    rank=c_int32,
    shape=POINTER(c_int64),
    data=c_void_p,
    buffer=c_void_p,
    offset=c_size_t,
    strides=POINTER(c_int64),
)
LoadArgs = _struct(
    "quern_load_args",
    operator_count=c_size_t,
    operators=c_void_p,
    folder=c_char_p,
    borrow=c_int32,
    initializer_count=c_size_t,
    initializer_names=POINTER(c_char_p),
    initializer_values=POINTER(POINTER(Tensor)),
)
CompileArgs = _struct(
    "quern_compile_args",
    output_count=c_size_t,
    output_names=POINTER(c_char_p),
    fixed_count=c_size_t,
    fixed_names=POINTER(c_char_p),
    fixed_values=POINTER(POINTER(Tensor)),
    overridden_count=c_size_t,
    overridden_names=POINTER(c_char_p),
)
_DeviceInfo = _struct(
    "quern_device_info",
    target=c_char_p,
    name=c_char_p,
    platform=c_char_p,
    driver=c_char_p,
    kind=c_int32,
    translated=c_int32,
    memory_bytes=c_uint64,
)
_Port = _struct(
    "quern_port",
    name=c_char_p,
    type=c_int32,
    rank=c_int32,
    shape=POINTER(c_int64),
    dim_names=POINTER(c_char_p),
)
_Step = _struct(
    "quern_step",
    name=c_char_p,
    ops=c_char_p,
    target=c_char_p,
    implementation=c_char_p,
    fallback=c_char_p,
    node_count=c_size_t,
    node_names=POINTER(c_char_p),
    operations=c_double,
    bytes=c_double,
    start_us=c_double,
    duration_us=c_double,
)

_library = ctypes.CDLL(str(_system.LIBRARY))
_HANDLE, _OUT = c_void_p, POINTER(c_void_p)


def decode(text: bytes) -> str:
    """A model's names need not be UTF-8; these come back unchanged from `encode`."""
    return text.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise errors.InvalidArgumentError(f"{text!r} holds a null character")
    return text.encode(errors="surrogateescape")


def function(name: str, result: Any, *arguments: Any) -> Any:
    entry = _library[f"quern_{name}"]
    entry.restype, entry.argtypes = result, arguments
    return entry


_error_code = function("error_code", c_int32, _HANDLE)
_error_message = function("error_message", c_char_p, _HANDLE)
_error_release = function("error_release", None, _HANDLE)


def _raise_error(error: int | None, *_: object) -> None:
    if error:
        kind = _EXCEPTIONS.get(_error_code(error), errors.QuernError)
        message = _error_message(error).decode(errors="replace")
        _error_release(error)
        raise kind(message)


def fallible(name: str, *arguments: Any) -> Any:
    entry = function(name, _HANDLE, *arguments)
    entry.errcheck = _raise_error
    return entry


version = function("version", c_char_p)
type_name = function("type_name", c_char_p, c_int32)

options_create = fallible("options_create", _OUT)
options_release = function("options_release", None, _HANDLE)
options_set = fallible("options_set", _HANDLE, c_char_p, c_char_p)

devices_list = fallible("devices_list", _HANDLE, _OUT)
devices_release = function("devices_release", None, _HANDLE)
devices_at = function("devices_at", POINTER(_DeviceInfo), _HANDLE, c_size_t)

engine_create = fallible("engine_create", _HANDLE, _OUT)
engine_release = function("engine_release", None, _HANDLE)
engine_device = function("engine_device", POINTER(_DeviceInfo), _HANDLE)

buffer_create = fallible("buffer_create", _HANDLE, c_size_t, _OUT)
buffer_release = function("buffer_release", None, _HANDLE)
buffer_write = fallible("buffer_write", _HANDLE, c_size_t, c_void_p, c_size_t)
buffer_read = fallible("buffer_read", _HANDLE, c_size_t, c_void_p, c_size_t)

graph_load = fallible("graph_load", c_char_p, POINTER(LoadArgs), _OUT)
graph_load_memory = fallible("graph_load_memory", c_char_p, c_size_t, POINTER(LoadArgs), _OUT)
graph_release = function("graph_release", None, _HANDLE)
graph_input = function("graph_input", POINTER(_Port), _HANDLE, c_size_t)
graph_optional_input = function("graph_optional_input", POINTER(_Port), _HANDLE, c_size_t)
graph_output = function("graph_output", POINTER(_Port), _HANDLE, c_size_t)
graph_metadata_key = function("graph_metadata_key", c_char_p, _HANDLE, c_size_t)
graph_metadata = function("graph_metadata", c_char_p, _HANDLE, c_char_p)

_VALUES = POINTER(c_int32)
builder_create = fallible("builder_create", POINTER(LoadArgs), _OUT)
builder_release = function("builder_release", None, _HANDLE)
builder_input = function(
    "builder_input", c_int32, _HANDLE, c_char_p, c_int32, c_int32, POINTER(c_int64)
)
builder_ints = function("builder_ints", c_int32, _HANDLE, c_size_t, POINTER(c_int64))
builder_op = function("builder_op", c_int32, _HANDLE, c_char_p, c_size_t, _VALUES, c_char_p)
builder_import = function("builder_import", None, _HANDLE, _HANDLE, _VALUES, _VALUES)
builder_output = function("builder_output", None, _HANDLE, c_char_p, c_int32)
builder_finish = fallible("builder_finish", _HANDLE, _OUT)

program_compile = fallible("program_compile", _HANDLE, _HANDLE, POINTER(CompileArgs), _OUT)
program_release = function("program_release", None, _HANDLE)
program_device = function("program_device", POINTER(_DeviceInfo), _HANDLE)

instance_create = fallible("instance_create", _HANDLE, _OUT)
instance_release = function("instance_release", None, _HANDLE)
instance_set_input = fallible("instance_set_input", _HANDLE, c_char_p, POINTER(Tensor))
instance_set_output = fallible("instance_set_output", _HANDLE, c_char_p, POINTER(Tensor))
instance_infer_shapes = fallible("instance_infer_shapes", _HANDLE)
instance_run = fallible("instance_run", _HANDLE)
instance_cancel = function("instance_cancel", None, _HANDLE)
instance_get_output = fallible("instance_get_output", _HANDLE, c_char_p, POINTER(POINTER(Tensor)))
instance_tie = fallible("instance_tie", _HANDLE, c_char_p, c_char_p, POINTER(Tensor))
instance_set_state = fallible("instance_set_state", _HANDLE, c_char_p, POINTER(Tensor))
instance_get_state = fallible("instance_get_state", _HANDLE, c_char_p, POINTER(POINTER(Tensor)))
instance_step = function("instance_step", POINTER(_Step), _HANDLE, c_size_t)
