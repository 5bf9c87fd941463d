"""Runs a program on NumPy arrays, with results written straight into new arrays."""

from collections.abc import Mapping

import numpy as np

from quern import errors
from quern._handles import Binding, Instance, Program
from quern._recycler import Recycler


class Runner:
    """One instance, and so for one thread at a time."""

    def __init__(self, program: Program, inputs: list[str], outputs: list[str]) -> None:
        self.instance = Instance(program)
        self._inputs = [Binding(name) for name in inputs]
        self._outputs = {name: (Binding(name), Recycler()) for name in outputs}
        self._layouts: list[object] | None = None  # Of the inputs, as the bindings have them.
        self._knows_outputs = False

    def run(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """`feed` has every input, dense and aligned, and in their order."""
        layouts: list[object] = [(array.shape, array.dtype) for array in feed.values()]
        if layouts != self._layouts:
            self._layouts = None
            self._knows_outputs = self._infer_outputs(feed)
            self._layouts = layouts

        for binding, array in zip(self._inputs, feed.values(), strict=True):
            self.instance.bind_input(binding, array)
        if not self._knows_outputs:
            self.instance.run()
            return {
                name: self.instance.copy_output(name, memory.empty)
                for name, (_, memory) in self._outputs.items()
            }
        results = {}
        for name, (binding, memory) in self._outputs.items():
            results[name] = memory.empty(*binding.layout)
            self.instance.bind_output(binding, results[name])
        self.instance.run()
        return results

    def _infer_outputs(self, feed: Mapping[str, np.ndarray]) -> bool:
        """Gives the inputs their layouts, and unbinds the outputs. False if theirs are unknown."""
        for binding, array in zip(self._inputs, feed.values(), strict=True):
            binding.set_layout(array.shape, array.dtype)
            self.instance.bind_input(binding, None)
        for binding, _ in self._outputs.values():
            self.instance.bind_output(binding, None)
        try:
            self.instance.infer_shapes()
            for name, (binding, _) in self._outputs.items():
                binding.set_layout(*self.instance.output_layout(name))
        except errors.CancelledError:
            raise
        except errors.QuernError:
            return False  # Either the elements decide a shape, or the run will fail alike.
        return True
