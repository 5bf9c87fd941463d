"""The time of each layer over many runs, as a trace for chrome://tracing or Perfetto."""

import json
import threading
import time
from pathlib import Path

from quern._handles import Step

_MOST_EVENTS = 1_000_000


class Trace:
    def __init__(self, prefix: str) -> None:
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json"
        self._origin = time.perf_counter()
        self._events: list[dict[str, object]] = []

    def add(self, started: float, steps: list[Step]) -> None:
        """Records a run that began when time.perf_counter() gave `started`."""
        self._events += [
            {
                "name": step.name,
                "cat": "Node",
                "ph": "X",
                "pid": 0,
                "tid": threading.get_native_id(),
                "ts": (started - self._origin) * 1e6 + step.start_us,
                "dur": step.duration_us,
                "args": {"op_name": step.ops, "implementation": step.implementation},
            }
            for step in steps[: max(0, _MOST_EVENTS - len(self._events))]
        ]

    def save(self) -> str:
        Path(self._path).write_text(json.dumps(self._events), encoding="utf-8")
        return self._path
