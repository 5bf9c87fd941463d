"""A session's options, threads, log and memory hold for the provider too."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from harness import PROVIDER, check, floats, is_whole, parse, parts, session_options, with_quern

import quern

ROOT = Path(__file__).parents[3]
CLASSIFIER = ROOT / "examples/demo/float.onnx"

COUNTER = """(int64 trips, float[1] x) => (float[1] y) {
    y = Loop(trips, , x) <body = body (int64 i, bool go, float[1] h) => (bool on, float[1] next) {
        on = Identity(go)
        next = Cos(h)
    }>
}"""
FOR_EVER = {"trips": np.array(2**62), "x": floats(1)}

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it forks, or looks in /proc")


def images(count):
    return {"images": floats(count, 1, 28, 28)}


@linux_only
def test_the_library_needs_only_quern_and_exports_only_its_entry_points():
    def listing(*command):
        return subprocess.check_output([*command, quern.ort_provider_path()], text=True)

    exported = listing("nm", "--dynamic", "--defined-only", "--just-symbols").split()
    assert exported == ["CreateEpFactories", "ReleaseEpFactory"]
    assert "onnxruntime" not in "".join(re.findall(r"NEEDED.*", listing("readelf", "--dynamic")))


def test_the_documented_snippets_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CLASSIFIER, "model.onnx")
    page = (ROOT / "docs/onnxruntime.md").read_text()
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S))
    ending = f"assert session.get_providers()[0] == {PROVIDER!r}"
    subprocess.run([sys.executable, "-c", f"{code}\n{ending}"], check=True)


def test_a_model_runs_on_opencl(tmp_path):
    log = tmp_path / "log"
    model = parse("(float[N, 8] x) => (float[N, 4] y) { y = MatMul(x, w) }", w=floats(8, 4))
    session = with_quern(model, target="opencl", fallback="False", disk_cache="false", log=str(log))
    assert is_whole(session)
    for rows in (3, 5):
        check(session, model, {"x": floats(rows, 8)})
    assert re.search("chose .*opencl", log.read_text())


def test_a_wrong_option_is_refused_by_name():
    with pytest.raises(Exception, match="winogard"):
        with_quern(CLASSIFIER, winogard="false")
    with pytest.raises(Exception, match="precision"):
        with_quern(CLASSIFIER, precision="f8")


def test_the_log_goes_through_the_session(capfd):
    options = session_options()
    options.logid, options.log_severity_level = "my session", 1
    with_quern(CLASSIFIER, options, exclude_ops="Relu")
    log = capfd.readouterr().err.replace("\0", "")  # On Windows, ONNX Runtime writes UTF-16.
    lines = [line for line in log.splitlines() if "my session" in line]
    assert any("quern] chose " in line for line in lines)
    assert any("(Relu) to ONNX Runtime: the option exclude_ops" in line for line in lines)


def test_an_initializer_that_the_options_replace_has_its_new_value():
    model = parse("(float[2] x) => (float[2] y) { h = Mul(x, w) y = Neg(h) }", w=floats(2))
    given = ort.OrtValue.ortvalue_from_numpy(np.array([5, 7], np.float32))

    def by_name(model, options):
        return ort.InferenceSession(model.SerializeToString(), options, [PROVIDER])

    for create in (with_quern, by_name):
        options = session_options()
        options.add_initializer("w", given)
        session = create(model, options)
        assert parts(session) == [["Neg"]]
        assert session.run(None, {"x": np.ones(2, np.float32)})[0].tolist() == [-5, -7]


def test_an_error_in_a_run_is_reported_and_the_session_goes_on():
    model = parse("(float[N] x, int64[1] at) => (float[1] y) { y = Gather(x, at) }")
    session = with_quern(model)
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": floats(3), "at": np.array([3])})
    check(session, model, {"x": floats(3), "at": np.array([2])})


def test_concurrent_runs_keep_apart():
    session = with_quern(CLASSIFIER, session_options(threads=2))
    assert is_whole(session)
    feeds = [images(1 + i % 4) for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed)[0], feeds))
    check(session, CLASSIFIER, feeds[0])
    for feed, result in zip(feeds, results, strict=True):
        np.testing.assert_allclose(result, session.run(None, feed)[0], atol=1e-4)


def start_with_threads(options, **provider_options):
    """A session that has run, and the folders in /proc of the threads that were started for it."""
    before = set(Path("/proc/self/task").iterdir())
    session = with_quern(CLASSIFIER, options, **provider_options)
    session.run(None, images(64))
    started = set(Path("/proc/self/task").iterdir()) - before
    return session, [task for task in started if "watchdog" not in (task / "comm").read_text()]


@pytest.mark.parametrize("threads", [1, 5])
@linux_only
def test_quern_has_as_many_threads_as_the_session_and_shares_them_if_the_model_is_split(threads):
    assert len(start_with_threads(session_options(threads))[1]) == 2 * (threads - 1)
    assert len(start_with_threads(session_options(threads), exclude_ops="Relu")[1]) == threads - 1


@linux_only
def test_threads_that_the_session_has_configured_are_the_ones_that_work():
    options = session_options(2)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session, (worker,) = start_with_threads(options)
    assert is_whole(session)
    time.sleep(0.05)
    idle = (worker / "schedstat").read_text()
    for _ in range(10):
        session.run(None, images(64))
    assert (worker / "schedstat").read_text() != idle


@linux_only
def test_the_environments_threads_are_shared():
    code = """
import onnxruntime
onnxruntime.set_global_thread_pool_sizes(1, 1)
from test_sessions import *
options = session_options(3)
options.use_per_session_threads = False
assert start_with_threads(options)[1] == []
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)


@pytest.mark.parametrize("mode", [ort.ExecutionMode.ORT_SEQUENTIAL, ort.ExecutionMode.ORT_PARALLEL])
def test_termination_ends_a_run_within_a_part(mode):
    options = session_options()
    options.execution_mode = mode
    session = with_quern(parse(COUNTER), options)
    assert is_whole(session)
    run = ort.RunOptions()
    threading.Timer(0.1, setattr, (run, "terminate", True)).start()
    with pytest.raises(Exception, match="terminate flag"):
        session.run(None, FOR_EVER, run)
    check(session, parse(COUNTER), {"trips": np.array(3), "x": floats(1)})


def test_termination_spares_the_sessions_other_runs():
    session = with_quern(parse(COUNTER))
    options = [ort.RunOptions(), ort.RunOptions()]
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(session.run, None, FOR_EVER, each) for each in options]
        time.sleep(0.1)
        options[0].terminate = True
        runs[0].exception()
        time.sleep(0.1)
        spared = not runs[1].done()
        options[1].terminate = True
    assert spared


@linux_only
def test_a_forked_child_runs_and_terminates():
    session = with_quern(parse(COUNTER))
    session.run(None, {"trips": np.array(3), "x": floats(1)})
    if (child := os.fork()) == 0:
        run = ort.RunOptions()
        threading.Timer(0.1, setattr, (run, "terminate", True)).start()
        try:
            session.run(None, FOR_EVER, run)
        except Exception as error:
            os._exit("terminate flag" not in str(error))
    assert os.waitpid(child, 0)[1] == 0


def resident_megabytes():
    if sys.platform == "win32":
        counters, this_process = (ctypes.c_uint64 * 9)(), ctypes.c_void_p(-1)
        assert ctypes.windll.kernel32.K32GetProcessMemoryInfo(this_process, counters, 72)
        return counters[2] / 2**20  # WorkingSetSize
    ctypes.CDLL(None).malloc_trim(0)
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def test_an_output_is_written_in_place():
    session = with_quern(parse("(float[N] x) => (float[N] y) { y = Neg(x) }"))
    x, y = floats(8 << 20), np.ones(8 << 20, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    before = resident_megabytes()
    session.run_with_iobinding(binding)
    assert resident_megabytes() - before < 32 / 2
    np.testing.assert_array_equal(y, -x)


def two_layers():
    """Of 32 megabytes. Its weights begin alike, so only a whole comparison tells them apart."""
    first, second = floats(2048, 2048), floats(2048, 2048)
    second[0] = first[0]
    graph = "(float[N, 2048] x) => (float[N, 2048] y) { h = MatMul(x, a) y = MatMul(h, b) }"
    return parse(graph, a=first, b=second)


@pytest.mark.parametrize("external", [False, True], ids=["inline", "external"])
def test_weights_are_held_once(external, tmp_path):
    # As in Hugging Face's cache, the files are links into another folder.
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot 模型"
    blobs.mkdir(), snapshot.mkdir()
    onnx.save(two_layers(), blobs / "model.onnx", save_as_external_data=external, location="data")
    for file in blobs.iterdir():
        # On Windows, only the privileged may make symbolic links.
        (os.link if sys.platform == "win32" else os.symlink)(file, snapshot / file.name)

    before = resident_megabytes()
    session = with_quern(snapshot / "model.onnx")
    session.run(None, {"x": floats(4, 2048)})
    assert resident_megabytes() - before < 32 * 1.5
    check(session, snapshot / "model.onnx", {"x": floats(5, 2048)})


def test_weights_that_onnxruntime_has_rewritten_are_not_read_from_the_file(tmp_path):
    gain = np.append(np.ones(63), 3).astype(np.float32).reshape(1, 64, 1, 1)
    model = parse(
        "(float[N, 64, 5, 5] x) => (float[] y) { h = Conv(x, w) y = Mul(h, gain) }",
        w=floats(64, 64, 3, 3),
        gain=gain,
    )
    onnx.save(model, tmp_path / "model.onnx")
    session = with_quern(tmp_path / "model.onnx")
    assert parts(session) == [["Conv"]]
    check(session, model, {"x": floats(2, 64, 5, 5)})


def test_the_file_may_be_deleted_before_the_first_run(tmp_path):
    model = parse("(float[N, 80] x) => (float[N, 80] y) { y = MatMul(x, w) }", w=floats(80, 80))
    onnx.save(model, tmp_path / "model.onnx")
    session = with_quern(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").unlink()
    check(session, model, {"x": floats(2, 80)})
