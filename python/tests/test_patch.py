"""The patch, in processes of their own, with ONNX Runtime installed and without it."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from models import BINARIZER, NEGATIONS, parse, proto
from numpy.testing import assert_allclose
from platforms import needs_large_packages, needs_opencl

import quern

PRELUDE = """
import sys, warnings, numpy as np, quern
warnings.simplefilter("error", UserWarning)
X = np.arange(6, dtype=np.float32).reshape(2, 3)
def raises(kind, function, *arguments):
    try:
        function(*arguments)
    except kind:
        return True
"""


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    product = "<float[3, 3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}> { t = Identity(x) y = MatMul(t, w) }"
    Path("model.onnx").write_bytes(parse(f"(float[n, 3] x) => (float[n, 3] y) {product}"))
    Path("ml.onnx").write_bytes(BINARIZER)


@pytest.fixture(scope="module")
def packages_but_onnxruntime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    installed = Path(onnxruntime.__file__).parents[1]
    if sys.platform == "win32":  # Only the privileged may make links.
        for each in (*installed.glob("numpy*"), Path(quern.__file__).parent):
            shutil.copytree(each, folder / each.name, ignore=shutil.ignore_patterns("tests"))
        return folder

    for each in installed.iterdir():
        if not each.name.startswith(("onnxruntime", "quern")):
            (folder / each.name).symlink_to(each)
    (folder / "quern").symlink_to(Path(quern.__file__).parent)
    return folder


def python(*arguments, packages=None):
    """With `packages`, it has no others."""
    environment = os.environ | ({"PYTHONPATH": str(packages)} if packages else {})
    command = [sys.executable, *(["-S"] if packages else []), *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check(code, packages=None):
    python("-c", PRELUDE + textwrap.dedent(code), packages=packages)


@pytest.mark.parametrize("is_installed", [True, False])
@needs_opencl
def test_a_library_finds_all_that_it_looks_for(is_installed, packages_but_onnxruntime):
    check(
        f"""
        import importlib.metadata, importlib.util, pickle
        assert bool(importlib.util.find_spec("onnxruntime")) == {is_installed}
        quern.patch_onnxruntime()
        assert importlib.util.find_spec("onnxruntime").origin
        version = importlib.metadata.version("onnxruntime")
        assert raises(ImportError, importlib.metadata.version, "onnxruntime-gpu")

        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from onnxruntime.capi import _pybind_state, build_and_package_info
        import onnxruntime as ort
        assert ort.__version__ == version and ort.InferenceSession is InferenceSession
        assert ort.capi.onnxruntime_pybind11_state.InvalidArgument is InvalidArgument
        assert importlib.util.find_spec("onnxruntime.training") is None
        assert ort.get_available_providers() == _pybind_state.get_available_providers()
        assert ort.get_available_providers() == ["CPUExecutionProvider"]
        assert ort.get_device() == "CPU"
        ort.disable_telemetry_events()

        class Subclass(ort.InferenceSession):
            def run(self, x):
                return super().run(None, dict(x=x))[0]

        session = pickle.loads(pickle.dumps(Subclass("model.onnx", device="cuda", unheard=1)))
        assert session.device.target == "cpu" and session.run(X)[0].tolist() == [18, 21, 24]
        assert raises(InvalidArgument, session.run, X[0])
        assert raises(NoSuchFile, ort.InferenceSession, "missing.onnx")

        quern.patch_onnxruntime(target="opencl")
        assert ort.get_available_providers()[0] == "OpenCLExecutionProvider"
        session = ort.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
        session.set_providers(["CPUExecutionProvider"])
        assert session.device.target == "opencl"
        assert raises(quern.QuernError, lambda: quern.patch_onnxruntime(treads=1))
        """,
        None if is_installed else packages_but_onnxruntime,
    )


@pytest.mark.parametrize("how", ["missing", "forbidden", "broken"])
def test_without_onnxruntime_a_refusal_stands(how, packages_but_onnxruntime):
    if how == "broken":
        Path("onnxruntime.py").write_text("raise ImportError('libcudart.so is missing')")
    check(
        f"""
        if {how == "forbidden"}:
            sys.modules["onnxruntime"] = None
        quern.patch_onnxruntime()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            import onnxruntime as ort
        assert len(caught) == {how == "broken"}
        assert raises(quern.UnsupportedError, ort.InferenceSession, "ml.onnx")
        assert raises(ImportError, __import__, "onnxruntime.quantization")
        from onnxruntime.transformers.io_binding_helper import TypeHelper
        assert TypeHelper.ort_type_to_numpy_type("tensor(float)") is np.float32
        """,
        packages_but_onnxruntime,
    )


def test_onnxruntime_runs_what_quern_refuses():
    endless = onnx.load_from_string(NEGATIONS)
    endless.graph.input.extend(proto("(string[1] text) => (y) { y = Neg(x) }").graph.input)
    Path("endless.onnx").write_bytes(endless.SerializeToString())
    check(
        """
        import threading
        quern.patch_onnxruntime()
        import onnxruntime as ort
        errors = ort.capi.onnxruntime_pybind11_state
        assert raises(UserWarning, ort.InferenceSession, "ml.onnx")
        warnings.simplefilter("ignore")

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_free_dimension_override_by_name("n", 2)
        session = ort.InferenceSession("ml.onnx", options, ["OpenCLExecutionProvider"])
        assert session.get_outputs()[0].shape == [2, 3]
        assert (session.run(None, {"x": X}, ort.RunOptions())[0] == (X > 2)).all()
        assert raises(errors.InvalidArgument, session.run, None, {"x": X[:1]})
        assert raises(errors.InvalidProtobuf, ort.InferenceSession, b"not a model")

        binding, y = session.io_binding(), np.zeros_like(X)
        binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(X))
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
        session.run_with_iobinding(binding)
        assert (y == (X > 2)).all()

        for_run = ort.RunOptions()
        threading.Timer(0.05, setattr, (for_run, "terminate", True)).start()
        feed = {"n": np.array(2**62), "x": np.array(1, np.float32), "text": np.array(["a"])}
        assert raises(errors.Fail, ort.InferenceSession("endless.onnx").run, None, feed, for_run)

        # What quern refuses only when it is asked to run is handed over then.
        session, for_run = ort.InferenceSession("model.onnx"), ort.RunOptions()
        adapter, stored = ort.LoraAdapter(), ort.AdapterFormat()
        stored.export_adapter("adapter")
        adapter.Load("adapter")
        for_run.add_active_adapter(adapter)
        assert session.run(None, {"x": X}, for_run)[0][0].tolist() == [18, 21, 24]

        quern.patch_onnxruntime(fallback=False)
        assert raises(quern.UnsupportedError, ort.InferenceSession, "ml.onnx")
        """
    )


def test_an_earlier_import_keeps_the_real_one_and_its_tools_work():
    check(
        """
        import onnx, onnxruntime as real
        quern.patch_onnxruntime()
        import onnxruntime as ort
        assert not isinstance(real.InferenceSession("model.onnx"), quern.InferenceSession)
        real.InferenceSession("model.onnx", real.SessionOptions()).io_binding().bind_output("y")

        from onnxruntime import quantization
        class Samples(quantization.CalibrationDataReader):
            feeds = iter([{"x": X}])
            def get_next(self):
                return next(self.feeds, None)
        quantization.quantize_static("model.onnx", "static.onnx", Samples())
        quantization.quantize_dynamic("model.onnx", "dynamic.onnx")
        for path in ("static.onnx", "dynamic.onnx"):
            (y,) = ort.InferenceSession(path).run(None, {"x": X})
            np.testing.assert_allclose(y, X @ np.arange(1, 10).reshape(3, 3), atol=1)

        options = ort.SessionOptions()
        options.optimized_model_filepath = "optimised.onnx"
        assert ort.InferenceSession("model.onnx", options).device.target == "cpu"
        assert [node.op_type for node in onnx.load("optimised.onnx").graph.node] == ["MatMul"]
        """
    )


@pytest.mark.parametrize("program", [["folder/script.py"], ["-m", "folder.script"]])
def test_the_command_patches_a_program_and_its_children(program):
    Path("folder").mkdir()
    Path("folder/script.py").write_text(
        textwrap.dedent(
            """
            import subprocess, sys
            if __name__ == "__main__":
                code = "import onnxruntime as ort; session = ort.InferenceSession('model.onnx');"
                code += "print(session.device.target)"
                exec(code)
                print(*sys.argv[1:], sys.path[0], flush=True)
                subprocess.run([sys.executable, "-c", code], check=True)
            """
        )
    )
    output = python("-m", "quern.patch", "--option", "target=reference", *program, "-m", "--option")
    first_on_path = Path.cwd() if "-m" in program else Path.cwd() / "folder"
    assert output.splitlines() == ["reference", f"-m --option {first_on_path}", "reference"]


# Each leaves what it has found in `labels` and `scores`.
CLIENTS = {
    "magika": """
        from magika import Magika
        import argparse, json
        samples = [open(argparse.__file__, "rb").read(), json.dumps(dir(json) * 9).encode()]
        results = [Magika().identify_bytes(sample) for sample in samples]
        labels, scores = [str(r.output.label) for r in results], [r.score for r in results]
        """,
    "nudenet": """
        import nudenet, sklearn.datasets
        photograph = sklearn.datasets.load_sample_image("china.jpg").copy()
        detector = nudenet.NudeDetector()
        labels = [each["class"] for each in detector.detect(photograph)]
        # It finds nothing in that picture, so the scores behind that are compared too.
        feed = {detector.input_name: nudenet.nudenet._read_image(photograph, 320)[0]}
        scores = detector.onnx_session.run(None, feed)[0][0, :, ::50].ravel().tolist()
        """,
    "openwakeword": """
        import numpy as np, openwakeword
        np.random.seed(0)
        model = openwakeword.Model()
        sweep = (9000 * np.sin(np.arange(16000) ** 2 / 40000)).astype(np.int16)
        labels, scores = zip(*model.predict_clip(sweep)[-1].items())
        scores = [*map(float, scores), *model.preprocessor.get_features().ravel().tolist()]
        """,
}


@pytest.mark.parametrize("name", CLIENTS)
@needs_large_packages
def test_a_library_gives_onnxruntimes_results_without_it(name, packages_but_onnxruntime):
    report = "import json; print(json.dumps([labels, scores]))"
    Path("client.py").write_text(textwrap.dedent(CLIENTS[name]) + report)
    patched = python("-m", "quern.patch", "client.py", packages=packages_but_onnxruntime)
    (labels, scores), (right_labels, right) = json.loads(patched), json.loads(python("client.py"))
    assert labels == right_labels
    assert_allclose(scores, right, rtol=1e-3, atol=1e-5 * np.abs(right).max())
