"""A series of runs that hand state to one another, such as a decoder's cache."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from quern import errors
from quern._feeds import check_complete, check_names, dense
from quern._handles import Graph, Instance, Program
from quern._runner import Runner
from quern.options import RunOptions

_Supervise = Callable[[Instance, Callable[[], Any], RunOptions | None], Any]


class TiedSession:
    """What `InferenceSession.tie` returns. It is for one thread at a time."""

    def __init__(
        self,
        program: Program,
        graph: Graph,
        ties: Mapping[str, str],
        initial: Mapping[str, Any],
        supervise: _Supervise,
    ) -> None:
        program.check_device(program.device)
        check_names("output", ties, graph.outputs)
        check_names("input", ties.values(), graph.inputs)
        self._program, self._graph, self._supervise = program, graph, supervise
        self._states = {port.name: port for port in graph.inputs if port.name in ties.values()}
        self._inputs = [port for port in graph.inputs if port.name not in self._states]
        self._outputs = [port.name for port in graph.outputs if port.name not in ties]
        self._runner = Runner(program, [port.name for port in self._inputs], self._outputs)
        self._instance, self._lock = self._runner.instance, threading.Lock()

        values = {name: self._as_state(name, value) for name, value in initial.items()}
        for output, name in ties.items():
            # No guess would do: a cache starts with a length of 0, but with a batch of 1.
            shape = self._states[name].shape
            if name not in values and not all(isinstance(extent, int) for extent in shape):
                raise errors.InvalidArgumentError(
                    f"input {name!r} has the shape {shape}, so `initial` must give its first value"
                )
            self._instance.tie(output, name, values.get(name))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[np.ndarray]:
        """Advances the state. Returns the named outputs, or all that are not tied."""
        check_names("output", output_names or [], self._graph.outputs)
        if tied := [name for name in input_feed if name in self._states]:
            raise errors.InvalidArgumentError(f"the inputs {tied} are tied; call set_state instead")
        check_names("input", input_feed, self._inputs)
        check_complete(input_feed, self._inputs)
        feed = [dense(input_feed[port.name], port) for port in self._inputs]
        with self._using() as instance:
            self._runner.forget_shapes()  # The state's may have changed.
            results = self._supervise(instance, lambda: self._runner.run(feed, {}), run_options)
            return [
                results[name] if name in results else instance.copy_output(name)
                for name in output_names or self._outputs
            ]

    def reset(self) -> None:
        """Returns to the initial state, as for a new sentence."""
        with self._using() as instance:
            for name in self._states:
                instance.set_state(name, None)

    def get_state(self, name: str) -> np.ndarray:
        """A copy of what the next run will take as that input."""
        self._check_tied(name)
        with self._using() as instance:
            return instance.copy_state(name)

    def set_state(self, name: str, value: Any) -> None:
        array = self._as_state(name, value)
        with self._using() as instance:
            instance.set_state(name, array)

    def _check_tied(self, name: str) -> None:
        if name not in self._states:
            raise errors.InvalidArgumentError(
                f"{name!r} is not among the tied inputs, which are {list(self._states)}"
            )

    def _as_state(self, name: str, value: Any) -> np.ndarray:
        self._check_tied(name)
        return dense(value, self._states[name])

    @contextmanager
    def _using(self) -> Iterator[Instance]:
        """Waiting for the lock would hang a signal handler that has interrupted a run."""
        self._program.check_device(self._program.device)
        if not self._lock.acquire(blocking=False):
            raise errors.QuernError("this tied session is in use; tie one for each thread")
        try:
            yield self._instance
        finally:
            self._lock.release()
