"""Runs a program on NumPy arrays, with results written straight into new arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from quern import errors
from quern._handles import Binding, Instance, Layout, Program
from quern._recycler import Recycler

_REMEMBERED_SHAPES = 256


@dataclass(frozen=True)
class _Plan:
    """What all runs on inputs of the same layouts share."""

    inputs: list[Binding]
    outputs: dict[str, Binding]  # Empty if their layouts depend on the inputs' elements.


class Runner:
    """One instance, and so for one thread at a time."""

    def __init__(self, program: Program, outputs: list[str]) -> None:
        self.instance = Instance(program)
        self._outputs = {name: Recycler() for name in outputs}
        self._plans: dict[tuple[object, ...], _Plan] = {}

    def run(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """`feed` has every input, dense and aligned, and always in the same order."""
        key = tuple([(array.shape, array.dtype) for array in feed.values()])
        if key not in self._plans:
            if len(self._plans) == _REMEMBERED_SHAPES:
                self._plans.clear()
            self._plans[key] = self._plan(feed)
        plan = self._plans[key]

        for binding, array in zip(plan.inputs, feed.values(), strict=True):
            self.instance.bind_input(binding, array)
        if not plan.outputs:
            self._unbind_outputs()
            self.instance.run()
            return {
                name: self.instance.copy_output(name, memory.empty)
                for name, memory in self._outputs.items()
            }
        results = {}
        for name, binding in plan.outputs.items():
            results[name] = self._outputs[name].empty(*binding.layout)
            self.instance.bind_output(binding, results[name])
        self.instance.run()
        return results

    def _plan(self, feed: Mapping[str, np.ndarray]) -> _Plan:
        inputs = [Binding(name, Layout(array.shape, array.dtype)) for name, array in feed.items()]
        for binding in inputs:
            self.instance.bind_input(binding, None)
        self._unbind_outputs()
        try:
            self.instance.infer_shapes()
            layouts = {name: self.instance.output_layout(name) for name in self._outputs}
        except errors.CancelledError:
            raise
        except errors.QuernError:
            layouts = {}  # Either the elements decide a shape, or the run will fail alike.
        return _Plan(inputs, {name: Binding(name, layout) for name, layout in layouts.items()})

    def _unbind_outputs(self) -> None:
        for name in self._outputs:
            self.instance.unbind_output(name)
