"""One session on many shapes gives what a fresh one gives on each, for every operator."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import quern

NODE_TESTS = os.environ.get("QUERN_ONNX_NODE_TESTS")
EXTENTS = [1, 2, 3, 4, 5, 6, 8, 9, 12, 17]


def with_open_shapes(folder):
    """The model and its feed, or None if it is not a case of tensors."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    if not all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output]):
        return None
    feed = {
        port.name: numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/input_{i}.pb"))
        for i, port in enumerate(graph.input)
    }
    for port in [*graph.input, *graph.output]:
        port.type.tensor_type.ClearField("shape")
    del graph.value_info[:]
    return model.SerializeToString(), feed


def may_be_a_shape(array):
    return array.dtype in (np.int32, np.int64) and array.ndim <= 1 and array.size <= 8


def resized(feed, random):
    """Equal extents stay equal, also to the numbers of inputs that may be shapes."""
    old = sorted({e for array in feed.values() if not may_be_a_shape(array) for e in array.shape})
    new = {e: int(random.choice(EXTENTS)) for e in old if e > 0 and random.random() < 0.5}

    def resize(array):
        if may_be_a_shape(array):
            numbers = [new.get(number, number) for number in array.reshape(-1).tolist()]
            return np.array(numbers, array.dtype).reshape(array.shape)
        shape = [new.get(extent, extent) for extent in array.shape]
        places = random.integers(0, max(array.size, 1), shape)
        return array.reshape(-1)[places] if array.size else array

    return {name: np.asarray(resize(array)) for name, array in feed.items()}


def outcome(session, feed):
    try:
        return [output.astype(np.float64) for output in session.run(None, feed)]
    except quern.errors.QuernError:
        return None


@pytest.mark.skipif(NODE_TESTS is None, reason="QUERN_ONNX_NODE_TESTS is not set")
def test_every_operator_on_one_shape_after_another():
    random, compared = np.random.default_rng(1), 0
    for folder in sorted(Path(NODE_TESTS).iterdir()):
        if "bernoulli" in folder.name or (case := with_open_shapes(folder)) is None:
            continue
        model, feed = case
        try:
            session = quern.InferenceSession(model, threads=1)
        except quern.errors.UnsupportedError:
            continue
        for each in [feed, *(resized(feed, random) for _ in range(4))]:
            where = f"{folder.name} on {[array.shape for array in each.values()]}"
            expected = outcome(quern.InferenceSession(model, threads=1), each)
            found = outcome(session, each)
            assert (found is None) == (expected is None), where
            for x, y in zip(found or [], expected or [], strict=True):
                largest = np.abs(y[np.isfinite(y)]).max(initial=0)
                np.testing.assert_allclose(x, y, 0, 1e-5 * largest, err_msg=where, strict=True)
                compared += 1
    assert compared > 5000
