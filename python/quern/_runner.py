"""Runs a program on NumPy arrays, with results written straight into new arrays."""

from collections.abc import Mapping

import numpy as np

from quern import errors
from quern._handles import Instance, Layout, Program

_REMEMBERED_SHAPES = 256


class Runner:
    """One instance, and so for one thread at a time."""

    def __init__(self, program: Program, outputs: list[str]) -> None:
        self.instance = Instance(program)
        self._outputs = list(dict.fromkeys(outputs))
        self._layouts: dict[tuple[object, ...], dict[str, Layout]] = {}

    def run(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """`feed` has every input, dense and aligned."""
        results = {name: np.empty(*layout) for name, layout in self._output_layouts(feed).items()}
        for name, array in feed.items():
            self.instance.set_input(name, array)
        for name in self._outputs:
            self.instance.set_output(name, results.get(name))
        self.instance.run()
        return results or {name: self.instance.copy_output(name) for name in self._outputs}

    def _output_layouts(self, feed: Mapping[str, np.ndarray]) -> dict[str, Layout]:
        """Empty if they depend on more than the inputs' layouts."""
        key = tuple([(array.shape, array.dtype) for array in feed.values()])
        if key not in self._layouts:
            if len(self._layouts) == _REMEMBERED_SHAPES:
                self._layouts.clear()
            self._layouts[key] = self._plan(feed)
        return self._layouts[key]

    def _plan(self, feed: Mapping[str, np.ndarray]) -> dict[str, Layout]:
        for name, array in feed.items():
            self.instance.set_input(name, Layout(array.shape, array.dtype))
        for name in self._outputs:
            self.instance.set_output(name, None)
        try:
            self.instance.prepare()
            return {name: self.instance.output_layout(name) for name in self._outputs}
        except errors.QuernError:
            return {}  # Either the elements decide a shape, or the run will fail alike.
