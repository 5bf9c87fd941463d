import multiprocessing
import pickle
import runpy
import tempfile

import numpy as np
import pytest
import ray
from numpy.testing import assert_array_equal
from PIL import Image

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

    context.Process(target=call, daemon=True).start()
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


def test_a_cpu_session_survives_fork(classifier, images):
    session = quern.InferenceSession(classifier, threads=2)
    expected = session.run(None, {"images": images})
    assert_array_equal(in_forked_child(lambda: session.run(None, {"images": images})), expected)


def test_an_inherited_device_is_refused(classifier, images):
    session = quern.InferenceSession(classifier, target="opencl")
    assert "forked" in str(in_forked_child(lambda: session.run(None, {"images": images})))


def test_the_ray_example_classifies_a_folder(root, classifier, tmp_path, monkeypatch):
    pixels = np.zeros((12, 28, 28), np.uint8)
    for i, image in enumerate(pixels):
        image[i:, 2 * i : 28 - i // 2] = 255 - 9 * i
        Image.fromarray(image).save(tmp_path / f"{i}.png")
    feed = {"images": pixels[:, None].astype(np.float32) / 255}
    labels = quern.InferenceSession(classifier).run(None, feed)[0].argmax(axis=1)
    assert len(set(labels)) > 1

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    classify = runpy.run_path(str(root / "examples/ray/score_images.py"))["classify"]
    # Ray's sockets need a short path. Two of the three CPUs are the actors', and one reads.
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as sockets,
        ray.init(
            "local",
            num_cpus=3,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=2**27,
            _node_ip_address="127.0.0.1",
            _temp_dir=sockets,
        ),
    ):
        found = classify(classifier, str(tmp_path), workers=2)
    assert found == {str(tmp_path / f"{i}.png"): label for i, label in enumerate(labels)}
