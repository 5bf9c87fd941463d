import threading
import time

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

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
