"""OrtValue and IOBinding on OpenCL."""

import numpy as np
import pytest
from models import parse
from numpy.testing import assert_array_equal
from platforms import needs_opencl

import quern
from quern._handles import Buffer

pytestmark = needs_opencl

DOUBLE = parse(
    "(float[n, 3] x) => (float[n, 3] y) { t = Transpose(x) u = Add(t, t) y = Transpose(u) }"
)
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def on_device(array):
    return quern.OrtValue.ortvalue_from_numpy(array, "opencl")


def run(session, x, y=None):
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    if y is None:
        binding.bind_output("y", "opencl")
    else:
        binding.bind_ortvalue_output("y", y)
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0]


@pytest.fixture(scope="module")
def session():
    return quern.InferenceSession(DOUBLE, target="opencl")


def test_a_value_is_a_copy_that_can_be_updated():
    x = X.copy()
    value, other = on_device(x), quern.OrtValue.ortvalue_from_shape_and_type([2, 3], 1, "opencl")
    x.fill(0)
    quern.copy_tensors([value], [other])
    value.update_inplace(X + 1)
    assert_array_equal([value.numpy(), other.numpy()], [X + 1, X])
    assert (value.device_name(), value.shape()) == ("opencl", [2, 3])
    with pytest.raises(quern.InvalidArgumentError, match="cannot take int32"):
        value.update_inplace(X.astype(np.int32))
    with pytest.raises(BufferError):
        np.from_dlpack(value)


def test_values_pass_between_sessions_and_over_themselves_without_the_host(session, monkeypatch):
    second, value = (
        quern.InferenceSession(DOUBLE, providers=["OpenCLExecutionProvider"]),
        on_device(X),
    )
    with monkeypatch.context() as patch:
        patch.setattr(Buffer, "read", None)
        patch.setattr(Buffer, "write", None)
        result = run(second, run(session, value))
        run(session, result, result)
    assert result.device_name() == "opencl"
    assert_array_equal([value.numpy(), result.numpy()], [X, 8 * X])


@pytest.mark.parametrize("options", [{"target": "opencl", "threads": 1}, {"target": "cpu"}])
def test_a_value_serves_another_engine(session, options):
    other, value = quern.InferenceSession(DOUBLE, **options), on_device(X)
    assert_array_equal(run(session, run(other, value)).numpy(), 4 * X)
    assert_array_equal(run(other, value, on_device(0 * X)).numpy(), 2 * X)
    assert_array_equal(session.run(None, {"x": value})[0], 2 * X)


def test_a_pointer_binds_the_start_of_a_value(session):
    value, binding = on_device(X), session.io_binding()
    place = value.device_name(), 0, np.float32, [1, 3], value.data_ptr()
    binding.bind_input("x", *place)
    binding.bind_output("y", *place)
    session.run_with_iobinding(binding)
    assert_array_equal(value.numpy(), [2 * X[0], X[1]])
    with pytest.raises(quern.InvalidArgumentError, match="has 24"):
        binding.bind_input("x", "opencl", 0, np.float32, [3, 3], value.data_ptr())


def test_shapes_may_be_empty_or_depend_on_data(session):
    assert run(session, on_device(X[:0])).shape() == [0, 3]
    model = parse("(float[2, 3] x) => (int64[2, ?] y) { y = NonZero(x) }")
    found = run(quern.InferenceSession(model, target="opencl"), on_device(X))
    assert found.device_name() == "opencl"
    assert_array_equal(found.numpy(), np.nonzero(X))


def test_cuda_needs_a_gpu(monkeypatch):
    monkeypatch.setattr(
        quern.providers, "devices", lambda: [quern.Device("opencl", "", "", "", "gpu")]
    )
    assert quern.OrtValue.ortvalue_from_numpy(X, "cuda", 0).device_name() == "opencl"
    monkeypatch.setattr(quern.providers, "devices", list)
    with pytest.raises(quern.UnavailableError):
        quern.OrtValue.ortvalue_from_numpy(X, "cuda", 0)
