"""IOBinding: a session's inputs and outputs, bound to memory that lasts from run to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from quern import errors
from quern._device import Array, DeviceArray, DeviceMemory
from quern._handles import Engine
from quern.options import RunOptions
from quern.values import OrtValue, at_pointer, empty, engine_of

if TYPE_CHECKING:
    from quern.session import InferenceSession


@dataclass
class _Output:
    name: str
    array: Array | None = None
    is_callers: bool = False
    engine: Engine | None = None  # Where to allocate otherwise; None stands for the host.

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """The last run's array is written again, as in ONNX Runtime, if it fits."""
        array = self.array
        if array is not None and (array.shape, array.dtype) == (shape, dtype):
            return array
        if array is not None and self.is_callers:
            raise errors.InvalidArgumentError(
                f"output {self.name!r} is {dtype} {list(shape)}, but is bound to "
                f"{array.dtype} {list(array.shape)}"
            )
        return empty(self.engine, shape, dtype)


def _memory_of(value: object) -> DeviceMemory | None:
    array = value._array if isinstance(value, OrtValue) else value
    return array.memory if isinstance(array, DeviceArray) else None


class IOBinding:
    """What `InferenceSession.io_binding` returns. It is for one thread at a time."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        ports = [*session.get_inputs(), *session.get_overridable_initializers()]
        self._input_names = [port.name for port in ports]
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, _Output] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise errors.InvalidArgumentError(
                f"the model has no input {name!r}; it has {self._input_names}"
            )
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_cpu_input(
            name, OrtValue(at_pointer(device_type, element_type, shape, buffer_ptr))
        )

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without a pointer, runs allocate the output: on the session's device, if it has one."""
        if buffer_ptr is None:
            own = None if device_type.lower() == "cpu" else self._session._backend.device_engine
            self._outputs[name] = _Output(name, engine=own or engine_of(device_type, device_id))
        elif element_type is None or shape is None:
            raise errors.InvalidArgumentError("a buffer_ptr needs an element_type and a shape")
        else:
            array = at_pointer(device_type, element_type, shape, buffer_ptr)
            self.bind_ortvalue_output(name, OrtValue(array))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = _Output(name, ortvalue._array, is_callers=True)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        arrays = [output.array for output in self._outputs.values() if output.array is not None]
        if len(arrays) < len(self._outputs):
            raise errors.QuernError("there are no outputs until run_with_iobinding has succeeded")
        return [OrtValue(array) for array in arrays]

    def copy_outputs_to_cpu(self) -> list[np.ndarray]:
        return [np.array(value) for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """There is nothing to wait for: a copy has ended when its call returns."""

    def synchronize_outputs(self) -> None:
        """There is nothing to wait for: a run has ended when its call returns."""

    def _run(self, options: RunOptions | None) -> None:
        if not self._outputs:
            raise errors.InvalidArgumentError("no output is bound")
        feed, outputs = dict(self._inputs), dict(self._outputs)

        # A device cannot write an output over an input. Such an output takes new memory, which then
        # stands in for the old. If it fills only part of that, the input goes by way of the host.
        replaced: dict[str, DeviceMemory] = {}
        read = {_memory_of(value) for value in feed.values()}
        for name, output in self._outputs.items():
            array = output.array
            if isinstance(array, DeviceArray) and array.memory in read:
                buffer = array.memory.buffer
                if array.nbytes == buffer.size:
                    fresh = DeviceArray.empty(buffer.engine, array.shape, array.dtype)
                    outputs[name] = _Output(name, fresh, output.is_callers, output.engine)
                    replaced[name] = array.memory
                else:
                    feed |= {n: v.numpy() for n, v in feed.items() if _memory_of(v) is array.memory}

        allocators = {name: output.allocate for name, output in outputs.items()}
        results = self._session._run(list(outputs), feed, options, allocators)
        for name, result in zip(outputs, results, strict=True):
            is_in_fresh = name in replaced and result is outputs[name].array
            if is_in_fresh:
                replaced[name].buffer = result.memory.buffer
            else:
                self._outputs[name].array = result
