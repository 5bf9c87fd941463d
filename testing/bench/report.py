"""Checks outputs, and prints Markdown tables a row at a time."""

from collections.abc import Sequence

import numpy as np

# Of the largest magnitude in an output: float32's is what quern promises.
TOLERANCES = {"f32": 1e-3, "tf32": 1e-2, "bf16": 8e-2, "f16": 1e-2}


def largest_error(outputs: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """Relative to each output's largest magnitude; infinite for a NaN, shape or integer amiss."""

    def error(found: np.ndarray, right: np.ndarray) -> float:
        if found.shape != right.shape or np.isnan(found).any():
            return np.inf
        if right.dtype.kind in "biu":
            return 0 if np.array_equal(found, right) else np.inf
        return float(np.abs(found - right).max() / np.abs(right).max())

    return max(error(*pair) for pair in zip(outputs, expected, strict=True))


def check(
    who: str, outputs: Sequence[np.ndarray], expected: Sequence[np.ndarray], precision: str = "f32"
) -> float:
    error, tolerance = largest_error(outputs, expected), TOLERANCES[precision]
    if not error <= tolerance:
        raise RuntimeError(f"{who} is off by {error:.2g} of the largest output, over {tolerance}")
    return error


def milliseconds(time: float) -> str:
    return f"{time:.3g}" if time < 100 else f"{time:.0f}"


class Table:
    """Titles that are padded with spaces make room for longer cells."""

    def __init__(self, caption: str, *titles: str) -> None:
        self._widths = [len(title) for title in titles]
        print(f"\n{caption}\n")
        self.row(*titles)
        self.row(*("-" * width for width in self._widths))

    def row(self, *cells: object) -> None:
        padded = [*map(str, cells), *[""] * (len(self._widths) - len(cells))]
        print("|", " | ".join(map(str.ljust, padded, self._widths)), "|", flush=True)
