"""ONNX Runtime's settings for a whole process."""

from dataclasses import dataclass
from enum import IntEnum


@dataclass
class _Defaults:
    random_seed: int | None = None
    threads: int = 0  # For sessions without `use_per_session_threads`.


defaults = _Defaults()


def set_seed(seed: int) -> None:
    """Gives later sessions the option `random_seed`."""
    defaults.random_seed = seed


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    defaults.threads = intra_op_num_threads


def set_default_logger_severity(level: int) -> None:
    """Has no effect, since quern never prints."""


def set_default_logger_verbosity(level: int) -> None:
    """Has no effect, since quern never prints."""


def disable_telemetry_events() -> None:
    """quern has none."""


def enable_telemetry_events() -> None:
    """quern has none."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Has no effect, since quern needs none of those libraries."""


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    def __init__(self, *settings: object) -> None:
        """quern has no arena to configure: it plans a run's memory."""


def create_and_register_allocator(memory: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Has no effect, since each session plans its own memory."""
