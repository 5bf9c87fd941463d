"""What this machine's processor is, and what one of its cores can do at best."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import numpy as np

from testing.bench.timing import sample_ms

CPU_INFO = Path("/proc/cpuinfo")


def has(feature: str) -> bool:
    return feature in CPU_INFO.read_text().split()


def processor() -> str:
    info = CPU_INFO.read_text()
    name, family = (re.findall(rf"{key}\s*: (.*)", info)[0] for key in ("model name", "cpu family"))
    isa = "AVX-512" if has("avx512f") else "AVX2" if has("avx2") else "SSE"
    return f"{name} (family {family}, {isa}), {len(os.sched_getaffinity(0))} cores"


class Core:
    """Rates are per second."""

    def __init__(self, scratch: Path) -> None:
        source, library = Path(__file__).with_name("limits.c"), scratch / "limits.so"
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        self._loops = ctypes.CDLL(str(library))
        self._loops.MultiplyAndAdd.restype = self._loops.Read.restype = ctypes.c_size_t

    def operation_rate(self) -> float:
        return self._rate("MultiplyAndAdd", ctypes.c_size_t(10**6))

    def read_rate(self, array: np.ndarray) -> float:
        """In bytes, from whichever cache holds the array."""
        return self._rate("Read", ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes))

    def _rate(self, name: str, *arguments: object) -> float:
        loop = getattr(self._loops, name)
        return float(loop(*arguments) / min(sample_ms(lambda: loop(*arguments), 0.2)) * 1e3)
