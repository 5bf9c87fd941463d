import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from platforms import UNDER_QEMU, linux_only, needs_large_packages, needs_opencl

import quern

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def in_forked_child(function):
    """Returns the function's result, or the error that it raised."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def call():
        try:
            results.put(function())
        except quern.QuernError as error:
            results.put(error)

    child = context.Process(target=call, daemon=True)
    if UNDER_QEMU:
        # QEMU 10.2 numbers a child's threads on from the one that forked, and aborts on meeting a
        # number that was in use in the parent. The newest thread has the highest.
        threading.Thread(target=child.start).start()
    else:
        child.start()
    return results.get(timeout=120)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_pickles_as_its_model_and_options(classifier, images, as_bytes, monkeypatch):
    monkeypatch.chdir(classifier.parent)
    model = classifier.read_bytes() if as_bytes else classifier.name
    session = quern.InferenceSession(model, target="reference")
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(session))
    assert copy.device.target == "reference"
    assert_array_equal(copy.run(None, {"images": images}), session.run(None, {"images": images}))


@linux_only
def test_a_cpu_session_survives_fork(classifier, images):
    session = quern.InferenceSession(classifier, threads=2)
    expected = session.run(None, {"images": images})
    assert_array_equal(in_forked_child(lambda: session.run(None, {"images": images})), expected)


@linux_only
@needs_opencl
def test_an_inherited_device_is_refused(classifier, images):
    session = quern.InferenceSession(classifier, target="opencl")
    assert "forked" in str(in_forked_child(lambda: session.run(None, {"images": images})))


@linux_only
@needs_opencl
def test_opencl_is_refused_after_the_parent_listed_the_providers(classifier, images):
    def run(target):
        session = quern.InferenceSession(classifier, target=target)
        session.run(None, {"images": images})
        return session.device.target

    quern.get_available_providers()
    assert "forked" in str(in_forked_child(lambda: run("opencl")))
    assert in_forked_child(lambda: run("auto")) == "cpu"


@linux_only
def test_a_child_does_not_wait_for_its_parents_runs():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        endless (int64 n, float x) => (float y) {
            y = Loop(n, , x) <body = trip (int64 i, bool go, float v) => (bool go, float w) {
                w = Neg(v)
            }>
        }""")
    session, options = quern.InferenceSession(model.SerializeToString()), quern.RunOptions()

    def run():
        with suppress(quern.CancelledError):
            session.run(None, {"n": 2**62, "x": 1}, options)

    def in_child():
        options.terminate = True
        return session.run(None, {"n": 3, "x": 1})

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    time.sleep(0.1)
    try:
        assert in_forked_child(in_child) == [-1]
    finally:
        options.terminate = True
        thread.join()


@needs_large_packages
def test_the_ray_example_classifies_a_folder(root, classifier, tmp_path):
    pixels = np.zeros((12, 28, 28), np.uint8)
    for i, image in enumerate(pixels):
        image[i:, 2 * i : 28 - i // 2] = 255 - 9 * i
        Image.fromarray(image).save(tmp_path / f"{i}.png")
    feed = {"images": pixels[:, None].astype(np.float32) / 255}
    labels = quern.InferenceSession(classifier).run(None, feed)[0].argmax(axis=1)
    assert len(set(labels)) > 1

    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        # Ray is kept to this machine. Even with its statistics off, it would ask the clouds'
        # metadata services where it is, unless this file tells it.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        local = {
            "HOME": home,
            "RAY_ADDRESS": "local",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to the loopback address, anywhere.
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        script = root / "examples/ray/score_images.py"
        printed = subprocess.check_output(
            [sys.executable, script, classifier, tmp_path, "--workers=2"],
            env=os.environ | local,
            text=True,
        )
    found = dict(line.split("\t") for line in printed.splitlines() if ".png\t" in line)
    assert found == {str(tmp_path / f"{i}.png"): str(label) for i, label in enumerate(labels)}
