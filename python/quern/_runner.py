"""Runs a program on NumPy arrays, with results written straight into new arrays."""

from collections.abc import Mapping

import numpy as np

from quern import errors
from quern._handles import Binding, Instance, Program
from quern._recycler import Recycler

# Copying results of so many bytes takes as long as inferring their shapes.
_WORTH_INFERRING = 256 * 1024


def _is_flag(array: np.ndarray) -> bool:
    """One that chooses a branch, as in a merged decoder, decides shapes at no cost."""
    return array.size == 1 and array.dtype == np.bool_


class Runner:
    """One instance, and so for one thread at a time."""

    def __init__(self, program: Program, inputs: list[str], outputs: list[str]) -> None:
        self.instance = Instance(program)
        self._inputs = [Binding(name) for name in inputs]
        self._outputs = {name: (Binding(name), Recycler()) for name in outputs}
        self._layouts: list[object] | None = None  # Of the inputs, as the bindings have them.
        self._knows_outputs: bool | None = None  # None until inferring them has been tried.
        self._last_bytes = _WORTH_INFERRING  # Of the last results; the first are inferred.

    def run(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """`feed` has every input, dense and aligned, and in their order."""
        layouts: list[object] = [
            (array.shape, array.dtype, _is_flag(array) and array.item()) for array in feed.values()
        ]
        if layouts != self._layouts:
            self._layouts = None
            self._forget_outputs()
            for binding, array in zip(self._inputs, feed.values(), strict=True):
                binding.set_layout(array.shape, array.dtype)
            self._layouts = layouts
        if self._knows_outputs is None and self._last_bytes >= _WORTH_INFERRING:
            self._knows_outputs = self._infer_outputs(feed)

        for binding, array in zip(self._inputs, feed.values(), strict=True):
            self.instance.bind_input(binding, array)
        results = self._run_into_arrays() if self._knows_outputs else self._run_and_copy()
        self._last_bytes = sum([array.nbytes for array in results.values()])
        return results

    def _run_and_copy(self) -> dict[str, np.ndarray]:
        self.instance.run()
        return {
            name: self.instance.copy_output(name, memory.empty)
            for name, (_, memory) in self._outputs.items()
        }

    def _run_into_arrays(self) -> dict[str, np.ndarray]:
        results = {}
        for name, (binding, memory) in self._outputs.items():
            results[name] = memory.empty(*binding.layout)
            self.instance.bind_output(binding, results[name])
        self.instance.run()
        return results

    def _forget_outputs(self) -> None:
        if self._knows_outputs:
            for binding, _ in self._outputs.values():
                self.instance.bind_output(binding, None)
        self._knows_outputs = None

    def _infer_outputs(self, feed: Mapping[str, np.ndarray]) -> bool:
        """Gives the outputs their layouts, from the inputs' and any flags. False if they cannot."""
        for binding, array in zip(self._inputs, feed.values(), strict=True):
            self.instance.bind_input(binding, array if _is_flag(array) else None)
        try:
            self.instance.infer_shapes()
            for name, (binding, _) in self._outputs.items():
                binding.set_layout(*self.instance.output_layout(name))
        except errors.CancelledError:
            raise
        except errors.QuernError:
            return False  # Either the elements decide a shape, or the run will fail alike.
        return True
