"""Runs a program on arrays, with results written straight into new arrays or the caller's."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from quern import errors
from quern._device import Array, DeviceArray, store
from quern._handles import Binding, Buffer, Instance, Program
from quern._recycler import Recycler

# Given an output's shape and type, it returns the array to write that output into.
Allocator = Callable[[tuple[int, ...], np.dtype], Array]

# Copying results of so many bytes takes as long as inferring their shapes.
_WORTH_INFERRING = 256 * 1024


def _flag(array: Array) -> bool | None:
    """One that chooses a branch, as in a merged decoder, decides shapes at no cost."""
    is_flag = array.nbytes == 1 and array.dtype == np.bool_
    return array.item() if is_flag and isinstance(array, np.ndarray) else None


class Runner:
    """One instance, and so for one thread at a time."""

    def __init__(self, program: Program, inputs: list[str], outputs: list[str]) -> None:
        self.instance, self._engine = Instance(program), program.engine
        self._inputs = [Binding(name) for name in inputs]
        self._outputs = {name: (Binding(name), Recycler()) for name in outputs}
        self._layouts: list[object] | None = None  # Of the inputs, as the bindings have them.
        self._knows_outputs: bool | None = None  # None until inferring them has been tried.
        self._last_bytes = _WORTH_INFERRING  # Of the last results; the first are inferred.

    def run(self, feed: Sequence[Array], allocators: Mapping[str, Allocator]) -> dict[str, Array]:
        """`feed` has every input, dense and aligned, and in their order."""
        layouts: list[object] = [(array.shape, array.dtype, _flag(array)) for array in feed]
        is_repeat = layouts == self._layouts
        if not is_repeat:
            self._layouts = None
            self._forget_outputs()
            for binding, array in zip(self._inputs, feed, strict=True):
                binding.set_layout(array.shape, array.dtype)
            self._layouts = layouts
        if self._knows_outputs is None and (
            is_repeat or allocators or self._last_bytes >= _WORTH_INFERRING
        ):
            self._knows_outputs = self._infer_outputs(feed)

        for binding, array in zip(self._inputs, feed, strict=True):
            self.instance.bind_input(binding, self._memory_of(array))
        if self._knows_outputs:
            results = self._run_into_arrays(allocators)
        else:
            results = self._run_and_copy(allocators)
        if not is_repeat:
            self._last_bytes = sum([array.nbytes for array in results.values()])
        return results

    def forget_shapes(self) -> None:
        self._layouts = None

    def _memory_of(self, array: Array) -> np.ndarray | Buffer:
        return array.memory.on(self._engine) if isinstance(array, DeviceArray) else array

    def _run_and_copy(self, allocators: Mapping[str, Allocator]) -> dict[str, Array]:
        self.instance.run()
        results: dict[str, Array] = {}
        for name, (_, memory) in self._outputs.items():
            results[name] = copy = self.instance.copy_output(name, memory.empty)
            if name in allocators:
                results[name] = store(copy, allocators[name](copy.shape, copy.dtype))
        return results

    def _run_into_arrays(self, allocators: Mapping[str, Allocator]) -> dict[str, Array]:
        results = {}
        for name, (binding, memory) in self._outputs.items():
            results[name] = array = allocators.get(name, memory.empty)(*binding.layout)
            self.instance.bind_output(binding, self._memory_of(array))
        self.instance.run()
        return results

    def _forget_outputs(self) -> None:
        if self._knows_outputs:
            for binding, _ in self._outputs.values():
                self.instance.bind_output(binding, None)
        self._knows_outputs = None

    def _infer_outputs(self, feed: Sequence[Array]) -> bool:
        """Gives the outputs their layouts, from the inputs' and any flags. False if they cannot."""
        for binding, array in zip(self._inputs, feed, strict=True):
            memory = None if _flag(array) is None else self._memory_of(array)
            self.instance.bind_input(binding, memory)
        try:
            self.instance.infer_shapes()
            for name, (binding, _) in self._outputs.items():
                binding.set_layout(*self.instance.output_layout(name))
        except errors.CancelledError:
            raise
        except errors.QuernError:
            return False  # Either the elements decide a shape, or the run will fail alike.
        return True
