"""Whole networks through the installed command, on each platform that quern is released for."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
from onnxruntime import quantization

DEMO = Path(__file__).parents[2] / "examples/demo"
(COMMAND,) = (
    path
    for path in Path(os.environ["INSTALLED_TREE"], "bin").iterdir()
    if path.name in ("quern", "quern.exe") and path.is_file()
)
EMULATOR = os.environ["EMULATOR"]
PUBLIC = sorted(Path(os.environ.get("QUERN_TEST_DATA", ""), "models").glob("*/model.onnx"))
IMAGES = np.random.default_rng(0).random((5, 1, 28, 28), np.float32)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def quern(*arguments):
    command = [*filter(None, [EMULATOR]), COMMAND, *arguments, "--no-fallback", "--threads=2"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr


def check(model, inputs, expected, *flags):
    """To the thousandth of each output's largest magnitude that quern promises."""
    quern("run", model, *(f"--input={each}" for each in inputs), "--output-dir=out", *flags)
    for index, right in enumerate(expected):
        found = np.load(f"out/output_{index}.npy")
        assert_allclose(found, right, rtol=0, atol=1e-3 * np.abs(right).max(), strict=True)


def check_classifier(model, *flags):
    np.save("images.npy", IMAGES)
    options = onnxruntime.SessionOptions()
    # Its own products of bytes saturate on some processors.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model, options).run(None, {"images": IMAGES})
    check(model, ["images.npy"], expected, *flags)


@pytest.mark.parametrize("name", ["float", "one_bit"])
def test_a_network_of_the_demo(name):
    check_classifier(DEMO / f"{name}.onnx")


def test_a_quantised_network():
    class Calibration(quantization.CalibrationDataReader):
        def __init__(self):
            self.feeds = iter([{"images": IMAGES}])

        def get_next(self):
            return next(self.feeds, None)

    onnx.save(onnx.load(DEMO / "float.onnx"), "float.onnx")
    quantization.quantize_static(
        "float.onnx",
        "int8.onnx",
        Calibration(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    check_classifier("int8.onnx")


@pytest.mark.parametrize("model", PUBLIC, ids=lambda path: path.parent.name)
def test_a_public_model(model):
    graph, data = onnx.load(model).graph, model.with_name("test_data_set_0")
    constants = {tensor.name for tensor in graph.initializer}
    names = [port.name for port in graph.input if port.name not in constants]
    outputs = [onnx.load_tensor(data / f"output_{i}.pb") for i in range(len(graph.output))]
    inputs = [f"{name}={data}/input_{i}.pb" for i, name in enumerate(names)]
    check(model, inputs, map(numpy_helper.to_array, outputs))


@pytest.mark.skipif("qemu" in EMULATOR, reason="this machine's drivers are for its own processor")
def test_opencl():
    check_classifier(DEMO / "float.onnx", "--target=opencl", "--cache-dir=cache")
