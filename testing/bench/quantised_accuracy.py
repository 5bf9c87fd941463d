"""Whether trained classifiers, quantised, answer in quern as they do in ONNX Runtime."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from testing.bench import quantised_models
from testing.bench.quantised_models import Files
from testing.bench.report import Table
from testing.bench.runtimes import onnxruntime_session

DEMO = Path(__file__).parents[2] / "examples" / "demo" / "float.onnx"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.
BATCH = 100
CALIBRATION_BATCHES = 5
MOST_POINTS = 0.1  # Between the two accuracies.


def _read(name: str, header: int) -> np.ndarray:
    data = gzip.decompress((FASHION_MNIST / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(data, np.uint8, offset=header)


def _batches(split: str) -> np.ndarray:
    return _read(f"{split}-images-idx3", 16).reshape(-1, BATCH, 1, 28, 28) / np.float32(255)


def _sessions(model: Path, options: dict[str, Any]) -> list[Any]:
    import quern  # Not before: the suite `arm` imports this file, and has a library for Arm.

    return [quern.InferenceSession(model, **options), onnxruntime_session(model, 0)]


def demo(files: Files, options: dict[str, Any]) -> None:
    original = onnxruntime_session(DEMO, 0)
    name = original.get_inputs()[0].name
    feeds = [{name: batch} for batch in _batches("train")[:CALIBRATION_BATCHES]]
    model = files.quantised("demo", partial(quantised_models.static, feeds), DEMO, feeds[0]).model
    images, labels = _batches("t10k"), _read("t10k-labels-idx1", 8)
    answers = [
        np.concatenate([session.run(None, {name: batch})[0].argmax(1) for batch in images])
        for session in (*_sessions(model, options), original)
    ]
    ours, theirs, in_floats = (100 * np.mean(classes == labels) for classes in answers)
    table = Table(
        f"The demo's network on {labels.size:,} images: right answers",
        *("quern ", "onnxruntime", "in float32", "answers that differ"),
    )
    table.row(f"{ours:.2f}%", f"{theirs:.2f}%", f"{in_floats:.2f}%", sum(answers[0] != answers[1]))
    if abs(ours - theirs) > MOST_POINTS:
        raise RuntimeError(f"the accuracies are more than {MOST_POINTS} points apart")


def pretrained(files: Files, options: dict[str, Any]) -> None:
    resnet, samples = files.pretrained_resnet()
    sessions = _sessions(resnet.model, options)
    table = Table(
        "Pretrained ResNet-50: the top class", "photograph", "quern", "onnxruntime", "in float32"
    )
    for index, sample in enumerate(samples):
        ours, theirs = (session.run(None, sample.feed)[0].argmax() for session in sessions)
        in_floats = sample.outputs[0].argmax()
        table.row(index, ours, theirs, in_floats)
        if ours not in (theirs, in_floats):
            raise RuntimeError(f"photograph {index} has lost its top class")
