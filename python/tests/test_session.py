import gc
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from models import NEGATIONS, parse, proto
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from platforms import linux_only, needs_opencl

import quern

ARITHMETIC = parse(
    "(float[n, 3] a, float[?, 3] b) => (float[n, 3] sum, float[n, 3] product)"
    "{ sum = Add(a, b) product = Mul(a, b) }"
)
A = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_a_script_for_onnx_runtime_needs_only_another_import(classifier, images):
    ort = quern
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(str(classifier), options, providers=["CPUExecutionProvider"])
    (scores,) = session.run([session.get_outputs()[0].name], {session.get_inputs()[0].name: images})

    (expected,) = ReferenceEvaluator(str(classifier)).run(None, {"images": images})
    assert_allclose(scores, expected, atol=1e-3 * np.abs(expected).max())
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_describes_the_model():
    header = ', producer_name: "maker", model_version: 7, metadata_props: ["author": "Zoë"]'
    model = parse("(double[n, ?, 2] x) => (double[n, ?, 2] y) { y = Neg(x) }", header)
    session = quern.InferenceSession(model)
    assert session.get_inputs() == [quern.NodeArg("x", "tensor(double)", ["n", None, 2])]
    assert [output.name for output in session.get_outputs()] == ["y"]
    assert session.get_modelmeta() == quern.ModelMetadata(
        "maker", "g", "", "", 7, {"author": "Zoë"}
    )


@pytest.mark.parametrize("view", [np.asarray, lambda y: y[1:][:, 1:], memoryview, np.from_dlpack])
def test_an_outputs_memory_is_used_again_only_after_its_last_view(view):
    session = quern.InferenceSession(ARITHMETIC)

    def add(rows: int, term: float) -> np.ndarray:
        a = np.full((rows, 3), term, np.float32)
        return session.run(["sum"], {"a": a, "b": a})[0]

    kept = view(add(50_000, 1))
    for term in (2, 3, 4):
        dropped = add(50_000 + term, term)
        assert_array_equal(dropped, 2 * term)
        address = dropped.ctypes.data
        del dropped
    assert_array_equal(kept, 2)
    bystander = np.empty(50_004 * 3, np.float32)  # It would get that memory, had it been freed.
    assert add(50_005, 5).ctypes.data == address != bystander.ctypes.data


def test_gives_outputs_in_the_order_asked_for():
    product, total = quern.InferenceSession(ARITHMETIC).run(
        ["product", "sum"], {"b": A, "a": A + 1}
    )
    assert_array_equal(product, A * (A + 1))
    assert_array_equal(total, 2 * A + 1)


def test_results_outlive_later_runs_and_the_session():
    session = quern.InferenceSession(ARITHMETIC)
    inputs = [A, A + 1, A[:1], A[:0], A + 2]
    results = [session.run(["sum"], {"a": x, "b": x})[0] for x in inputs]
    del session
    gc.collect()
    for x, result in zip(inputs, results, strict=True):
        assert_array_equal(result, 2 * x, strict=True)


class OnlyDlpack:
    __dlpack__, __dlpack_device__ = A.__dlpack__, A.__dlpack_device__


@pytest.mark.parametrize(
    "value",
    [
        np.asfortranarray(A),
        A[::-1].copy()[::-1],
        A.astype(">f4"),
        np.frombuffer(b"." + A.tobytes(), np.float32, offset=1).reshape(2, 3),
        A.tolist(),
        OnlyDlpack(),
    ],
    ids=["column-major", "backwards", "big-endian", "unaligned", "list", "dlpack"],
)
def test_takes_any_kind_of_array(value):
    assert_array_equal(
        quern.InferenceSession(ARITHMETIC).run(["sum"], {"a": value, "b": A})[0], 2 * A
    )


@pytest.mark.parametrize("name", ["bool", "float16", "int8", "uint16", "int64", "uint64"])
def test_keeps_types_and_scalars(name):
    session = quern.InferenceSession(parse(f"({name} x) => ({name} y) {{ y = Identity(x) }}"))
    assert_array_equal(
        session.run(None, {"x": np.ones((), name)})[0], np.ones((), name), strict=True
    )


def test_a_list_is_never_truncated_to_integers():
    session = quern.InferenceSession(parse("(int64[2] x) => (int64[2] y) { y = Neg(x) }"))
    assert_array_equal(session.run(None, {"x": [1.0, 2]})[0], [-1, -2])
    with pytest.raises(quern.errors.InvalidArgumentError, match="int64 cannot hold"):
        session.run(None, {"x": [1.5, 2]})


def test_shapes_may_depend_on_elements():
    nonzero = quern.InferenceSession(parse("(float[3] x) => (int64[1, ?] y) { y = NonZero(x) }"))
    for x in ([1, 0, 1], [0, 0, 0], [1, 1, 1]):
        assert_array_equal(nonzero.run(None, {"x": x})[0], np.nonzero(x))

    model = parse("(float[2, 3] x, int64[2] shape) => (float[?, ?] y) { y = Reshape(x, shape) }")
    reshape = quern.InferenceSession(model)
    for shape in ([3, 2], [1, 6]):
        assert_array_equal(reshape.run(None, {"x": A, "shape": shape})[0], A.reshape(shape))


def test_a_flag_may_choose_the_shape_of_a_large_result():
    session = quern.InferenceSession(
        parse(
            "(bool twice, float[n] x) => (float[m] y) { y = If(twice)"
            " <then_branch = t() => (float[m] a) { a = Concat<axis = 0>(x, x) },"
            " else_branch = e() => (float[m] b) { b = Neg(x) }> }"
        )
    )
    x = np.arange(100_000, dtype=np.float32)
    for twice in (True, False, False, True):
        (y,) = session.run(None, {"twice": twice, "x": x})
        assert_array_equal(y, np.tile(x, 2) if twice else -x)


def test_an_initializer_that_is_an_input_may_be_fed(monkeypatch):
    model = parse(
        "(float[2, 3] x, float[n] w, float b) => (float[2, 3] y)"
        "<float[1] w = {2}, float b = {1}> { t = Mul(x, w) y = Add(t, b) }"
    )
    session = quern.InferenceSession(model)
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert session.get_overridable_initializers() == [
        quern.NodeArg("w", "tensor(float)", ["n"]),
        quern.NodeArg("b", "tensor(float)", []),
    ]
    for _ in range(2):
        assert_array_equal(session.run(None, {"x": A, "w": A[1]})[0], A * A[1] + 1)
        assert_array_equal(session.run(None, {"b": 4, "w": [3], "x": A})[0], A * 3 + 4)
        assert_array_equal(session.run(None, {"x": A})[0], A * 2 + 1)
        monkeypatch.setattr(quern._compiled, "Program", None)  # Nothing more is compiled.
    assert_array_equal(session.run(None, {"x": A, "w": A[0]})[0], A * A[0] + 1)
    with pytest.raises(quern.InvalidArgumentError, match=r"lacks.*'x'"):
        session.run(None, {"w": [3]})
    with pytest.raises(quern.InvalidArgumentError, match='"w" is float32 2x3'):
        session.run(None, {"x": A, "w": A})


def test_threads_share_a_session(classifier, images):
    session = quern.InferenceSession(classifier, threads=1)
    feeds = [{"images": images * (i / 32)} for i in range(32)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    assert_array_equal(results, [session.run(None, feed) for feed in feeds])


@pytest.mark.parametrize(
    ("outputs", "feed", "named"),
    [
        (None, {"a": A}, "'b'"),
        (None, {"a": A, "b": A, "c": A}, "'c'"),
        (["total"], {"a": A, "b": A}, "'total'"),
        (None, {"a": A.astype(np.float64), "b": A}, "float64"),
        (None, {"a": A.astype(str), "b": A}, "<U"),
        (None, {"a": A.T, "b": A}, '"a"'),
    ],
)
def test_refuses_a_bad_call_and_goes_on(outputs, feed, named):
    session = quern.InferenceSession(ARITHMETIC)
    session.run(None, {"a": A, "b": A})
    with pytest.raises(quern.InvalidArgumentError, match=named):
        session.run(outputs, feed)
    assert_array_equal(session.run(None, {"a": A, "b": A})[0], 2 * A)


def test_another_thread_can_end_a_run():
    session, options = quern.InferenceSession(NEGATIONS), quern.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(quern.CancelledError):
        session.run(None, {"n": 2**62, "x": 1}, options)
    options.terminate = False
    assert session.run(None, {"n": 3, "x": 1}, options) == [-1]


@linux_only
def test_a_signal_handler_may_set_terminate():
    session, options = quern.InferenceSession(NEGATIONS), quern.RunOptions()
    before = signal.signal(signal.SIGVTALRM, lambda *_: setattr(options, "terminate", True))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    with suppress(quern.CancelledError):
        while True:
            session.run(None, {"n": 100_000, "x": 1}, options)
    signal.signal(signal.SIGVTALRM, before)


def press_ctrl_c_soon():
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()


@pytest.fixture
def on_ctrl_c():
    """Sets the handler. Tests may have been started with the signal ignored."""
    before = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_run(on_ctrl_c):
    session = quern.InferenceSession(NEGATIONS)
    on_ctrl_c(signal.default_int_handler)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c_soon()
            session.run(None, {"n": 2**62, "x": 1})
        assert session.run(None, {"n": 3, "x": 1}) == [-1]


def test_a_run_goes_on_if_the_handler_of_ctrl_c_returns(on_ctrl_c):
    session, trips = quern.InferenceSession(NEGATIONS), np.array(2**62)
    on_ctrl_c(lambda *_: trips.fill(3))
    press_ctrl_c_soon()
    assert session.run(None, {"n": trips, "x": 1}) == [-1]


def test_the_applications_wakeup_descriptor_hears_of_signals_during_a_run(on_ctrl_c):
    session, options = quern.InferenceSession(NEGATIONS), quern.RunOptions()
    on_ctrl_c(lambda *_: setattr(options, "terminate", True))
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        before = signal.set_wakeup_fd(writer.fileno())
        with pytest.raises(quern.CancelledError):
            press_ctrl_c_soon()
            session.run(None, {"n": 2**62, "x": 1}, options)
        assert signal.set_wakeup_fd(before) == writer.fileno()
        assert reader.recv(1) == bytes([signal.SIGINT])


def test_refuses_a_bad_model_or_option(tmp_path):
    with pytest.raises(quern.NotFoundError, match="missing é"):
        quern.InferenceSession(tmp_path / "missing é.onnx")
    with pytest.raises(quern.BadFileError):
        quern.InferenceSession(ARITHMETIC[:-9])
    with pytest.raises(quern.UnsupportedError, match="Unheard"):
        quern.InferenceSession(parse("(float x) => (float y) { y = Unheard(x) }"))
    with pytest.raises(quern.QuernError, match="treads"):
        quern.InferenceSession(ARITHMETIC, treads=2)


@needs_opencl
def test_passes_over_a_provider_that_is_missing():
    with pytest.warns(UserWarning, match="CoreML"):
        session = quern.InferenceSession(
            ARITHMETIC, providers=["CoreMLExecutionProvider", ("OpenCLExecutionProvider", {})]
        )
    assert session.get_providers() == ["OpenCLExecutionProvider", "CPUExecutionProvider"]
    assert_array_equal(session.run(["sum"], {"a": A, "b": A})[0], 2 * A)


def test_a_gpu_providers_device_id_counts_only_gpus(monkeypatch):
    kinds = [("cpu", "cpu"), ("opencl", "cpu"), ("opencl", "gpu"), ("clvk", "gpu")]
    found = [quern.Device(target, "", "", "", kind) for target, kind in kinds]
    monkeypatch.setattr(quern.providers, "devices", lambda: found)
    cuda = ["CUDAExecutionProvider"]
    assert quern.providers.choose(cuda, [{"device_id": "0"}]) == {"target": "opencl", "device": 1}
    with pytest.raises(quern.NotFoundError, match="device_id is 1"):
        quern.providers.choose(cuda, [{"device_id": 1}])


def test_moves_to_another_provider():
    session = quern.InferenceSession(ARITHMETIC, target="reference")
    session.run(None, {"a": A, "b": A})
    session.set_providers(["CPUExecutionProvider"])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert_array_equal(session.run(["sum"], {"a": A, "b": A})[0], 2 * A)


def test_profiles_each_run(classifier, images, tmp_path):
    options = quern.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    session = quern.InferenceSession(classifier, options)
    for _ in range(2):
        session.run(None, {"images": images})
    events = json.loads(Path(session.end_profiling()).read_text())
    names = [event["name"] for event in events]
    assert names == names[: len(names) // 2] * 2
    assert any("Conv" in event["args"]["op_name"] and event["dur"] > 0 for event in events)
    assert session.end_profiling() == ""


def test_the_command_comes_with_the_package():
    output = subprocess.check_output([Path(sys.executable).with_name("quern"), "--version"])
    assert quern.__version__ in output.decode()


def plans_compiled(log: Path) -> int:
    return log.read_text().count("compiling a plan")


def test_a_model_of_tokens_has_a_plan_for_any_length_from_the_start(tmp_path):
    model = parse(
        "(int64[b, n] ids) => (float[b, n, 2] y) <float[2, 2] table = {1, 2, 3, 4}>"
        "{ x = Gather(table, ids) y = MatMul(x, table) }"
    )
    session = quern.InferenceSession(model, log=tmp_path / "log")
    before = plans_compiled(tmp_path / "log")
    for length in (7, 20):
        (y,) = session.run(None, {"ids": np.ones((1, length), np.int64)})
        assert_array_equal(y, [[[15, 22]] * length])
    assert plans_compiled(tmp_path / "log") == before > 0


def test_weights_are_packed_before_the_first_run():
    """An initializer's elements are borrowed, so changing them shows when they were read."""
    weights = np.ones((64, 64), np.float32)
    model = proto("(float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(0 * weights, "w"))
    options = quern.SessionOptions()
    options.add_initializer("w", quern.OrtValue.ortvalue_from_numpy(weights))
    session = quern.InferenceSession(model.SerializeToString(), options)
    weights.fill(2)
    assert_array_equal(session.run(None, {"x": np.ones((1, 64), np.float32)})[0], 64)
