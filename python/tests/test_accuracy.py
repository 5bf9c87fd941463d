"""Results against NumPy's in float64, where the reference evaluator would share a fault."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

import quern

pytestmark = [
    pytest.mark.parametrize("target", ["cpu", "reference"]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def run(target: str, body: str, x: np.ndarray, **constants: object) -> np.ndarray:
    """Runs nodes that compute y from x. Constants that are not integers become float32."""
    shape = ",".join(map(str, x.shape))
    header = '<ir_version: 9, opset_import: ["" : 19]>'
    model = onnx.parser.parse_model(f"{header} g (float[{shape}] x) => (float[] y) {{ {body} }}")
    for name, value in constants.items():
        array = np.asarray(value)
        array = array if array.dtype.kind == "i" else array.astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    session = quern.InferenceSession(model.SerializeToString(), target=target)
    return session.run(None, {"x": x.astype(np.float32)})[0]


def assert_within(actual: np.ndarray, expected: np.ndarray | float, of_largest: float) -> None:
    assert_allclose(actual, expected, rtol=0, atol=of_largest * np.abs(expected).max())


TONE = float(np.float32(0.95))


@pytest.mark.parametrize(
    ("body", "shape", "weights", "expected"),
    [
        ("y = ReduceMean(x)", (1080, 1920), (), TONE),
        ("y = MatMul(x, w)", (2, 1_000_000), (1_000_000, 3), 1e6 * TONE**2),
        ("y = Conv(x, w)", (1, 2, 400, 400), (3, 2, 400, 400), 32e4 * TONE**2),
        ("y = Conv<group=2>(x, w)", (1, 2, 200, 200), (2, 1, 200, 200), 4e4 * TONE**2),
        ("y = AveragePool<kernel_shape=[200,200]>(x)", (1, 3, 201, 201), (), TONE),
        ("y = AveragePool<kernel_shape=[400,400]>(x)", (1, 3, 400, 400), (), TONE),
        ("y = LpPool<kernel_shape=[200,200]>(x)", (1, 3, 200, 200), (), 200 * TONE),
    ],
)
def test_long_sums_of_equal_terms(target, body, shape, weights, expected):
    assert_within(run(target, body, np.full(shape, TONE), w=np.full(weights, TONE)), expected, 1e-5)


def test_long_sums_of_a_scatter_and_of_a_region(target):
    x = np.full((1, 1, 700, 700), TONE)
    body = 'f = Flatten(x) y = ScatterElements<axis=1, reduction="add">(zero, first, f)'
    y = run(target, body, x, zero=[[0.0]], first=np.zeros((1, x.size), np.int64))
    assert_within(y, x.size * TONE, 1e-5)
    y = run(target, "y = RoiAlign(x, box, image)", x, box=[[1.0, 1, 690, 690]], image=[0])
    assert_within(y, TONE, 1e-5)


def test_instance_normalization_of_a_two_tone_picture(target):
    x = np.full((1, 1, 1080, 1920), 0.2)
    x[..., :700] = TONE
    y = run(
        target,
        "c = Conv(x, w) y = InstanceNormalization(c, one, zero)",
        x,
        w=np.ones((4, 1, 1, 1)),
        one=np.ones(4),
        zero=np.zeros(4),
    )
    expected = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
    assert_within(y[..., ::97, :], expected[..., ::97, :].repeat(4, 1), 1e-5)


@pytest.mark.parametrize("side", [6, 24])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -3.4e38, -9999])
def test_a_bad_pixel_has_its_true_effect_on_a_convolution(target, bad, side):
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 32, side, side))
    w = random.uniform(-0.1, 0.1, (32, 32, 3, 3))
    x[0, 5, 3, 3] = bad
    windows = np.lib.stride_tricks.sliding_window_view(x[0], (3, 3), (1, 2))
    expected = np.einsum("cyxij,ocij->oyx", windows, w)
    assert_allclose(run(target, "y = Conv(x, w)", x, w=w)[0], expected, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_resize_keeps_the_pixels_that_it_only_copies(target, mode, bad):
    x = np.arange(25.0).reshape(1, 1, 5, 5)
    x[..., 2, 2] = bad
    body = f'y = Resize<mode="{mode}", coordinate_transformation_mode="align_corners">(x,,, sizes)'
    assert_array_equal(run(target, body, x, sizes=[1, 1, 9, 9])[..., ::2, ::2], x)


def log_softmax(x: np.ndarray) -> np.ndarray:
    return x - np.logaddexp.reduce(x, -1, keepdims=True)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("p = Softmax(x)", log_softmax),
        ("p = Sigmoid(x)", lambda x: -np.logaddexp(0, -x)),
        ("p = Exp(x)", lambda x: x),
        ("s = Softmax(x) p = Transpose(s)", lambda x: log_softmax(x).T),
        ("s = Softmax(x) p = GatherElements<axis=1>(s, second)", lambda x: log_softmax(x)[:, 1:]),
    ],
)
def test_log_of_a_probability_at_any_gap(target, body, expected):
    x = -np.array([[0, gap] for gap in (0, 1, 20, 87, 88, 89, 100, 104, 500, 1e6, np.inf)])
    y = run(target, body + " y = Log(p)", x, second=np.ones((len(x), 1), np.int64))
    assert_allclose(y, expected(x), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("s = Sigmoid(x) p = Mul(s, half)", lambda x: -np.logaddexp(0, -x) - np.log(2)),
        ("e = Exp(x) p = ReduceMin(e, last)", lambda x: x[:, 1:]),
        ("s = Softmax(x) p = Max(s, tiny)", log_softmax),
        ("s = Softmax(x) p, i = TopK(s, two)", log_softmax),
        ("h = Mul(x, half) e = Exp(h) p = Mul(e, e)", lambda x: x),
    ],
)
def test_log_of_a_denormal_result(target, body, expected):
    x = -np.array([[0.0, gap] for gap in (1, 86, 87, 88, 89, 92, 95)])
    y = run(target, body + " y = Log(p)", x, half=0.5, tiny=1e-45, last=[1], two=[2])
    assert_allclose(y, expected(x), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("quarters", range(-18, 19))
def test_pow_is_that_of_c_at_special_values(target, quarters):
    limits = np.finfo(np.float32)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 3, limits.max, np.inf, np.nan]
    x = np.array([sign * float(size) for size in sizes for sign in (1, -1)])
    y = run(target, "y = Pow(x, e)", x, e=quarters / 4)
    # With an array of exponents, NumPy takes no roots of its own.
    expected = np.power(x, np.full_like(x, quarters / 4)).astype(np.float32)
    assert_allclose(y, expected, rtol=1e-6, atol=limits.tiny)
    numbers = ~np.isnan(expected)
    assert_array_equal(np.signbit(y[numbers]), np.signbit(expected[numbers]))
