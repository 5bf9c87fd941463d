"""What quern takes of a graph, and what ONNX Runtime keeps."""

import numpy as np
import onnx
import pytest
from harness import RANDOM, check, floats, is_whole, parse, parts, with_quern
from onnx import TensorProto, helper


def test_no_path_leaves_a_part_and_comes_back():
    model = parse("""(float[N, 4] x) => (float[N, 4] y, float[N, 4] z) {
        a = Relu(x)
        b = ai.onnx.ml.Binarizer<threshold = 0.5>(a)
        y = Add(a, b)
        c = ai.onnx.ml.Binarizer(x)
        z = Neg(c)
    }""")
    session = with_quern(model)
    assert parts(session) == [["Neg", "Relu"], ["Add"]]
    for rows in (3, 5, 0, 3):
        check(session, model, {"x": floats(rows, 4)})


def test_strings_stay_in_onnxruntime():
    model = parse("""(string[N] text) => (float[N] y, string[N] same) {
        x = Cast<to = 1>(text)
        y = Sqrt(x)
        same = Concat<axis = 0>(text)
    }""")
    session = with_quern(model)
    assert parts(session) == [["Sqrt"]]
    check(session, model, {"text": np.array(["4", "2.25"], object)})


@pytest.mark.parametrize("shape", ["[1, 1, 3, 3, 3, 3]", "[N, 1, A, B, C, D]", "[]"])
def test_what_quern_refuses_only_as_it_compiles_is_found_beforehand(shape):
    graph = f"(float{shape} x) => (float[] y) {{ a = Relu(x) y = Conv(a, w) }}"
    model = parse(graph, w=floats(1, 1, 2, 2, 2, 2))  # quern's windows have at most three axes.
    session = with_quern(model)
    assert parts(session) == [["Relu"]]
    check(session, model, {"x": floats(1, 1, 3, 3, 3, 3)})


def test_a_resize_that_quern_may_refuse_for_some_sizes_is_left():
    def resize(scale):
        return parse(
            """(float[1, 1, H, W] x) => (float[] y) {
                y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">
                    (x, , s)
            }""",
            s=np.array([1, 1, scale, scale], np.float32),
        )

    for scale, taken in ((0.5, False), (2, True)):
        session = with_quern(resize(scale))
        assert is_whole(session) == taken
        check(session, resize(scale), {"x": floats(1, 1, 7, 9)})


LOOP = """(float[N, 80] x, float[80] bias, int64 trips) => (float[N, 80] y) {
    outer = Abs(bias)
    y = Loop(trips, , x) <body = body (int64 i, bool go, float[] h) => (bool on, float[] next) {
        on = Identity(go)
        product = MatMul(h, w)
        sum = Mul(product, outer)
        next = Tanh(sum)
    }>
}"""


@pytest.mark.parametrize(
    ("excluded", "expected"),
    [("", [["Abs", "Loop"]]), ("Tanh", [["Identity", "MatMul", "Mul"], ["Abs"]])],
)
def test_a_loop_is_taken_whole_or_else_its_body_is_divided(excluded, expected):
    model = parse(LOOP, w=floats(80, 80) / 9)
    session = with_quern(model, exclude_ops=excluded)
    assert parts(session) == expected
    for trips in (3, 0):
        check(session, model, {"x": floats(2, 80), "bias": floats(80), "trips": np.array(trips)})


def test_outputs_follow_the_branch_and_the_data():
    model = parse("""(float[N] x, bool flag) => (float[] y, int64[1, M] places) {
        y = If(flag) <
            then_branch = long () => (float[] twice) { twice = Concat<axis = 0>(x, x) },
            else_branch = short () => (float[] once) { once = Neg(x) }>
        positive = Relu(y)
        places = NonZero(positive)
    }""")
    branch_alone = onnx.ModelProto.FromString(model.SerializeToString())
    del branch_alone.graph.output[1], branch_alone.graph.node[1:]
    for each in (model, branch_alone):
        session = with_quern(each)
        assert is_whole(session)
        for flag in (True, True, False, True):
            check(session, each, {"x": floats(20), "flag": np.array(flag)})


def test_random_numbers_may_decide_a_shape():
    session = with_quern(
        parse("""() => (int64[1, N] places) {
            drawn = RandomNormal<shape = [1000]>()
            positive = Relu(drawn)
            places = NonZero(positive)
        }""")
    )
    assert is_whole(session)
    assert len({session.run(None, {})[0].shape for _ in range(8)}) > 1


@pytest.mark.parametrize(
    ("excluded", "expected"),
    [("", [["Neg", "Relu", "SequenceAt", "SplitToSequence"]]), ("SequenceAt", [["Relu"], ["Neg"]])],
)
def test_a_sequence_never_crosses_a_boundary(excluded, expected):
    model = parse("""(float[N, 2] x, int64 at) => (float[] y) {
        a = Relu(x)
        rows = SplitToSequence(a)
        row = SequenceAt(rows, at)
        y = Neg(row)
    }""")
    session = with_quern(model, exclude_ops=excluded)
    assert parts(session) == expected
    check(session, model, {"x": floats(3, 2), "at": np.array(1)})


DQ, Q = "DequantizeLinear", "QuantizeLinear"


@pytest.mark.parametrize(
    ("excluded", "expected"),
    [
        ("Sin", [["Abs"], [DQ, DQ, DQ, "MatMul", Q, Q]]),
        ("MatMul", [["Abs", Q, "Sin"], [DQ]]),
    ],
)
def test_a_quantised_group_stays_whole_on_either_side(excluded, expected):
    model = parse(
        """(float[N, 8] x) => (float[N, 4] y) {
            a = Abs(x)
            b = Sin(a)
            q = QuantizeLinear(b, scale, zero)
            input = DequantizeLinear(q, scale, zero)
            weights = DequantizeLinear(w, scale)
            product = MatMul(input, weights)
            r = QuantizeLinear(product, scale, zero)
            y = DequantizeLinear(r, scale, zero)
        }""",
        w=RANDOM.integers(-20, 20, (8, 4), np.int8),
        scale=np.array(1 / 32, np.float32),
        zero=np.array(128, np.uint8),
    )
    session = with_quern(model, exclude_ops=excluded)
    assert parts(session) == expected
    check(session, model, {"x": floats(3, 8)})


def test_large_weights_of_four_bits_are_taken():
    packed = RANDOM.bytes(256 * 256 // 2)
    model = parse(
        """(float[N, 256] x) => (float[N, 256] y) {
            weights = DequantizeLinear(w, scale)
            y = Mul(x, weights)
        }""",
        w=helper.make_tensor("", TensorProto.INT4, (256, 256), packed, raw=True),
        scale=np.array(0.5, np.float32),
    )
    session = with_quern(model)
    assert is_whole(session)
    check(session, model, {"x": floats(256, 256)})


def test_an_initializer_that_is_an_input_may_be_fed():
    model = parse("(float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=floats(2))
    session = with_quern(model)
    assert is_whole(session)
    check(session, model, {"x": floats(2)})
    check(session, model, {"x": floats(2), "w": floats(2)})
