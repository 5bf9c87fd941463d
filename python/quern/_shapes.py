"""What can be learnt of a model, and done for it, by compiling for made-up shapes."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

import numpy as np

from quern import errors
from quern._handles import Builder, Engine, Graph, Instance, Layout, Port, Program

# A free axis is known by its name, or else by its input and place. Those that share one agree.
_Extents = dict[Hashable, int]

# For a warm-up: the extent along a sequence, and along an image or a decoder's cache. The first
# suits texts and pictures; the second a prompt, whose cache is empty; the third, sound.
_LIKELY_EXTENTS = ((32, 256), (32, 0), (4096, 256))

# An output's extent counts as fixed if it is the same for all of these that the model takes. The
# last is beyond any window or chunk, such as half a minute of sound.
_PROBED_EXTENTS = (1, 32, 256, 8192, 2**19)


def _free_axes(inputs: list[Port]) -> Iterator[tuple[Hashable, Port, int]]:
    for port in inputs:
        for axis, extent in enumerate(port.shape):
            if not isinstance(extent, int):
                yield extent or (port.name, axis), port, axis


def _make_up(inputs: list[Port], choose: Callable[[Port, int], int]) -> _Extents:
    extents: _Extents = {}
    for symbol, port, axis in _free_axes(inputs):
        extents.setdefault(symbol, choose(port, axis))
    return extents


def _infer(instance: Instance, inputs: list[Port], extents: _Extents) -> bool:
    """Compiles for these extents, and says whether the model takes them."""
    try:
        for port in inputs:
            shape = tuple(
                extent if isinstance(extent, int) else extents[extent or (port.name, axis)]
                for axis, extent in enumerate(port.shape)
            )
            instance.set_input_layout(port.name, Layout(shape, np.dtype(port.element)))
        instance.infer_shapes()
    except (errors.QuernError, TypeError):  # NumPy may lack an input's type.
        return False
    return True


def warm_up(program: Program) -> Instance | None:
    """Has the weights read and packed, and kernels generated, for as long as the result lives.

    A model of tokens meets ever new lengths, so it gets the plan that serves them all, which a
    second length brings about. Where only the batch is free, the guess of 1 is mostly right. Any
    other model may see one shape for ever, and should have a plan for exactly that. So a second
    program does the guessing, and the two share their weights.

    Nothing is computed, so what follows a shape that depends on data is left to the first run.
    """
    inputs = program.graph.inputs
    free = [(port, axis) for _, port, axis in _free_axes(inputs)]
    if not free or not all(port.has_rank for port in inputs):
        return None
    takes_tokens = any(axis == 1 and port.element in ("int32", "int64") for port, axis in free)
    keeps_plans = takes_tokens or all(axis == 0 for _, axis in free)
    instance = Instance(program if keeps_plans else Program(program.engine, program.graph))
    for along_sequence, along_image in _LIKELY_EXTENTS:
        if _infer(instance, inputs, _guess(inputs, along_sequence, along_image)):
            if takes_tokens:
                _infer(instance, inputs, _guess(inputs, 2 * along_sequence, along_image))
            return instance
    return None


def _guess(inputs: list[Port], along_sequence: int, along_image: int) -> _Extents:
    def choose(port: Port, axis: int) -> int:
        return 1 if axis == 0 else along_image if len(port.shape) > 3 else along_sequence

    return _make_up(inputs, choose)


def inferred_outputs(program: Program) -> list[Port]:
    """Adds to what the model declares, as ONNX Runtime does, and never contradicts it."""
    graph = program.graph
    symbols = {symbol for symbol, _, _ in _free_axes(graph.inputs)}
    if not all(port.has_rank for port in graph.inputs) or all(
        port.has_rank and all(isinstance(extent, int) or extent in symbols for extent in port.shape)
        for port in graph.outputs
    ):
        return graph.outputs
    # Layers on which a shape depends are compiled, and can share the program's packed weights.
    engine = program.engine if program.device.target == "cpu" else Engine(threads=1)
    try:
        probes = list(_probe(engine, graph))
    except errors.QuernError:
        return graph.outputs  # Some shape depends on data.
    given = {symbol: [extents[symbol] for extents, _ in probes] for symbol in symbols}
    if not probes or any(len(set(values)) == 1 for values in given.values()):
        return graph.outputs
    return [
        _merge(port, [layouts[index] for _, layouts in probes], given)
        for index, port in enumerate(graph.outputs)
    ]


def _probe(engine: Engine, graph: Graph) -> Iterator[tuple[_Extents, list[Layout]]]:
    """Each output becomes an empty tensor with one more axis. So only its shape is needed, and no
    weight is read and no memory allocated, however large that is."""
    builder = Builder()
    outputs = builder.add_graph(graph, [Builder.OPEN] * len(graph.inputs))
    for port, value in zip(graph.outputs, outputs, strict=True):
        shape = builder.op(
            "Concat", builder.ints(0), builder.op("Shape", value), attributes="axis=0"
        )
        builder.output(
            port.name, builder.op("CastLike", builder.op("ConstantOfShape", shape), value)
        )
    instance = Instance(Program(engine, Graph(builder)))
    for extents in _probed_extents(graph.inputs):
        if _infer(instance, graph.inputs, extents):
            layouts = [instance.output_layout(port.name) for port in graph.outputs]
            yield extents, [Layout(shape[1:], dtype) for shape, dtype in layouts]


def _probed_extents(inputs: list[Port]) -> Iterator[_Extents]:
    def is_batch(port: Port, axis: int) -> bool:
        return axis == 0 and not all(isinstance(extent, int) for extent in port.shape[1:])

    batches = _make_up(inputs, is_batch)
    for count, extent in enumerate(_PROBED_EXTENTS, 1):
        yield {symbol: count if batch else extent for symbol, batch in batches.items()}
    # These tell the axes apart, unless the model needs some of them equal.
    yield {symbol: 32 * count for count, symbol in enumerate(batches, 2)}


def _merge(port: Port, layouts: list[Layout], given: dict[Hashable, list[int]]) -> Port:
    """`given` has each free axis's extent in each of the probes that gave `layouts`."""
    rank = len(port.shape if port.has_rank else layouts[0].shape)
    if any(len(layout.shape) != rank for layout in layouts):
        return port

    def extent_of(axis: int) -> int | str | None:
        declared = port.shape[axis] if port.has_rank else None
        found = [layout.shape[axis] for layout in layouts]
        if len(set(found)) == 1 and not isinstance(declared, int):
            return found[0]
        equal = [symbol for symbol, values in given.items() if values == found]
        if declared is None and len(equal) == 1 and isinstance(equal[0], str):
            return equal[0]
        return declared

    shape = [extent_of(axis) for axis in range(rank)]
    return replace(port, element=layouts[0].dtype.name, shape=shape, has_rank=True)
