"""How one call is timed."""

import statistics
import time
from collections.abc import Callable


def sample_ms(run: Callable[[], object], seconds: float, at_least: int = 1) -> list[float]:
    """Calls `run` again and again for so long, and returns what each call took."""
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < at_least or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        samples.append((time.perf_counter() - start) * 1e3)
    return samples


def median_ms(run: Callable[[], object], seconds: float = 0.3) -> float:
    sample_ms(run, seconds / 3)  # Caches fill, and clocks rise.
    return statistics.median(sample_ms(run, seconds, at_least=3))
