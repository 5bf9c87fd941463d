import threading
import time

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quern


def session_of(graph: str) -> quern.InferenceSession:
    text = f'<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]> g {graph}'
    return quern.InferenceSession(onnx.parser.parse_model(text).SerializeToString())


@pytest.fixture
def history() -> quern.InferenceSession:
    """Looks up 10, 20 or 30, appends it to `past`, and gives the sum."""
    return session_of(
        "(int64[n] i, float[p] past) => (float[1] sum, float[q] present)"
        "<float[3] table = {10, 20, 30}>"
        "{ new = Gather(table, i) present = Concat<axis = 0>(past, new) sum = ReduceSum(present) }"
    )


def tie(history: quern.InferenceSession, *initial: float) -> quern.TiedSession:
    return history.tie({"present": "past"}, {"past": list(initial)})


def test_a_state_grows_and_is_reset(history):
    tied, other = tie(history), tie(history, 1)
    for _ in range(2):
        assert [tied.run(None, {"i": i}) for i in ([0, 1], [2], [0])] == [[30], [60], [70]]
        assert_array_equal(tied.get_state("past"), [10, 20, 30, 10])
        assert other.run(None, {"i": [1]}) == [21]
        tied.reset()
        other.reset()
    assert tied.get_state("past").shape == (0,)


def test_a_state_is_copied_in_and_out(history):
    tied = tie(history)
    given = np.arange(6, dtype=np.float32)
    tied.set_state("past", given[::-2])
    given[:] = 0
    first, total = tied.run(["present", "sum"], {"i": [0]})
    tied.get_state("past")[:] = 0
    assert tied.run(None, {"i": [0]}) == [29]
    tied.run(None, {"i": [0]})
    assert_array_equal(first, [5, 3, 1, 10])
    assert total == 19


def test_a_state_of_a_fixed_shape_starts_as_zeros():
    counter = session_of("(float[2] x, float[2] old) => (float[2] new) { new = Add(old, x) }")
    tied = counter.tie({"new": "old"})
    assert tied.run(None, {"x": [1, 2]}) == []
    assert_array_equal(tied.run(["new"], {"x": [1, 2]})[0], [2, 4])


def test_a_run_that_fails_leaves_the_state(history):
    tied = tie(history, 1)
    with pytest.raises(quern.InvalidArgumentError):
        tied.run(None, {"i": [3]})
    options = quern.RunOptions()
    options.terminate = True
    with pytest.raises(quern.CancelledError):
        tied.run(None, {"i": [0]}, options)
    assert tied.run(None, {"i": [1]}) == [21]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda session: session.tie({"present": "past"}), "`initial` must give"),
        (lambda session: session.tie({"past": "present"}), "no output 'past'"),
        (lambda session: session.tie({"present": "past"}, {"i": [0]}), "not among the tied"),
        (lambda session: tie(session).get_state("present"), "not among the tied"),
        (lambda session: tie(session).set_state("past", np.zeros(1)), "float64"),
        (lambda session: tie(session).run(None, {"i": [0], "past": [1]}), "call set_state"),
        (lambda session: tie(session).run(None, {}), "lacks the model's inputs"),
    ],
)
def test_mistakes_are_named(history, mistake, message):
    with pytest.raises(quern.InvalidArgumentError, match=message):
        mistake(history)


def test_a_second_thread_is_refused():
    tied = session_of(
        "(bool go, float[1] old) => (float[1] new) { new = Loop(, go, old) <body = body"
        "(int64 i, bool c, float[1] x) => (bool d, float[1] y) { d = Identity(c) y = Neg(x) }> }"
    ).tie({"new": "old"})
    options, refusals = quern.RunOptions(), []

    def intrude() -> None:
        deadline = time.monotonic() + 60
        while not options._own_runs().threads and time.monotonic() < deadline:
            time.sleep(0.001)
        try:
            tied.reset()
        except quern.QuernError as error:
            refusals.append(str(error))
        options.terminate = True

    threading.Thread(target=intrude).start()
    with pytest.raises(quern.CancelledError):
        tied.run(None, {"go": True}, options)
    assert refusals == ["this tied session is in use; tie one for each thread"]


@pytest.mark.parametrize("room", [0, 9], ids=["growing", "with_room"])
def test_tokens_one_by_one_see_what_a_whole_prompt_does(room):
    session = session_of(
        "(float[1, n, 64] qkv, float[1, 1, p, 16] k0, float[1, 1, p, 16] v0, int32[1] last,"
        " int32 total, float[9, 8] angles) => (float[1, n, 32] y, float[1, 1, q, 16] k1,"
        " float[1, 1, q, 16] v1) { cos = Cos(angles) sin = Sin(angles)"
        " y, k1, v1 = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1,"
        " do_rotary = 1, local_window_size = 4>(qkv, , , k0, v0, last, total, cos, sin) }"
    )
    random = np.random.default_rng(0)
    qkv, angles = (random.standard_normal(shape, np.float32) for shape in ((1, 8, 64), (9, 8)))
    cache = dict.fromkeys(("k0", "v0"), np.full((1, 1, room, 16), np.nan, np.float32))

    def feed(start: int, end: int) -> dict[str, object]:
        return {"qkv": qkv[:, start:end], "last": [end - 1], "total": end, "angles": angles}

    y, keys, _ = session.run(None, feed(0, 8) | cache)
    tied = session.tie({"k1": "k0", "v1": "v0"}, cache)
    for start, end in ((0, 3), (3, 4), (4, 5), (5, 7), (7, 8)):
        (found,) = tied.run(None, feed(start, end))
        assert_allclose(found, y[:, start:end], atol=1e-5, equal_nan=False)
    assert_allclose(tied.get_state("k0"), keys, atol=1e-5, equal_nan=False)
