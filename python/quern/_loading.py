"""Makes a graph of a model, as a session's options ask."""

import tempfile
from dataclasses import replace
from pathlib import Path

from quern import _model_file, errors
from quern._handles import Builder, Graph, Port
from quern.options import SessionOptions

_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


def load(model: bytes | Path, settings: SessionOptions) -> Graph:
    # Sessions of different models may share options, each taking the initializers that it has.
    shared = settings._initializers
    stored = _model_file.initializer_names(model) if shared else set()
    given = {name: shared[name] for name in stored & shared.keys()} | settings._external_tensors

    if settings._external_files:
        # A graph keeps its files open, and until it closes them Windows may keep their folder.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            _write_files(Path(folder), settings._external_files)
            graph = Graph(_contents(model), folder, given)
    else:
        is_in_memory = isinstance(model, bytes)
        graph = Graph(
            model, settings._entries.get(_WEIGHTS_FOLDER) if is_in_memory else None, given
        )

    inputs = _overridden_inputs(model, graph, settings)
    return graph if inputs == graph.inputs else _with_inputs(graph, inputs)


def save_copy(model: bytes | Path, settings: SessionOptions) -> None:
    """quern's own optimised form lives in memory alone, so the file gets the model as it is."""
    path = Path(settings.optimized_model_filepath)
    form = settings._entries.get("session.save_model_format", path.suffix[1:]).upper()
    contents = _contents(model)
    try:
        if form == "ORT":
            raise errors.UnsupportedError("only ONNX Runtime writes its own format")
        Graph(contents)  # It fails if the weights lie in other files.
    except errors.QuernError as error:
        raise errors.UnsupportedError(f"cannot write optimized_model_filepath: {error}") from None
    if not (isinstance(model, Path) and path.exists() and path.samefile(model)):
        _replace(path.resolve(), contents)


def _replace(path: Path, contents: bytes) -> None:
    """A write that fails leaves the old file whole."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(contents)
        draft.replace(path)


def _contents(model: bytes | Path) -> bytes:
    return model if isinstance(model, bytes) else model.read_bytes()


def _write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, contents in files.items():
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise errors.InvalidArgumentError(f"{name!r} lies outside the model's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)


def _overridden_inputs(model: bytes | Path, graph: Graph, settings: SessionOptions) -> list[Port]:
    by_name, by_denotation = settings._extents_by_name, settings._extents_by_denotation
    denotations = _model_file.denotations(model) if by_denotation else {}

    def extent_of(port: Port, axis: int) -> int | str | None:
        declared = port.shape[axis]
        denotation = denotations.get((port.name, axis), "").lower()
        wanted = {by_name.get(declared), by_denotation.get(denotation)} - {None}
        if isinstance(declared, int):
            wanted.add(declared)
        if len(wanted) > 1 or any(extent < 0 for extent in wanted if extent):
            raise errors.InvalidArgumentError(
                f"overrides would give axis {axis} of input {port.name!r} the extents {wanted}"
            )
        return wanted.pop() if wanted else declared

    return [
        replace(port, shape=[extent_of(port, axis) for axis in range(len(port.shape))])
        for port in graph.inputs
    ]


def _with_inputs(graph: Graph, inputs: list[Port]) -> Graph:
    builder = Builder()
    values = [
        Builder.OPEN if port == declared else builder.input(port)
        for port, declared in zip(inputs, graph.inputs, strict=True)
    ]
    for port, value in zip(graph.outputs, builder.add_graph(graph, values), strict=True):
        builder.output(port.name, value)
    result = Graph(builder)
    # A builder has no names for axes, and declares nothing of its outputs.
    result.inputs, result.outputs = inputs, graph.outputs
    return result
