"""ONNX's node tests and the project's own cases, through the provider from Python and from C++.

The C++ example starts a process for each, so it takes one in QUERN_EXAMPLE_EVERY, by default 50.
"""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from harness import is_whole, parts, with_quern, without_quern
from onnx import numpy_helper

import quern

ROOT = Path(__file__).parents[3]
NODE_TESTS = sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*/"))

# As in testing/onnx_cases: of each element, of the largest, and absolute.
OPERATOR = {"bfloat16": (2**-6, 2**-7, 0), "float16": (2**-9, 2**-10, 0), "": (1e-3, 1e-6, 1e-7)}
FOLDERS = {
    "cases": {"": (1e-3, 0, 1e-4)},
    "more_cases": {"": (1e-3, 0, 1e-4)},
    "models": {"": (0, 1e-3, 0)},
}


def is_random(case):
    return re.search("bernoulli|training_dropout(?!.*zero_ratio)", case.name)


def read_value(path, port):
    if port.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if port.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def samples(case):
    """Each set's inputs and outputs."""
    graph = onnx.load(case / "model.onnx", load_external_data=False).graph
    initializers = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in initializers]
    return [
        [
            [read_value(folder / f"{kind}_{i}.pb", port) for i, port in enumerate(ports)]
            for kind, ports in (("input", inputs), ("output", graph.output))
        ]
        for folder in sorted(case.glob("test_data_set_*"))
    ]


def is_raw(value):
    """Whether it is all in the bytes of its elements."""
    return isinstance(value, np.ndarray) and value.dtype != object


def agree(outputs, expected, tolerances):
    def close(found, right):
        if isinstance(right, list):
            return agree(found, right, tolerances)
        if found.shape != right.shape or found.dtype != right.dtype:
            return False
        if "float" not in right.dtype.name:
            return np.array_equal(found, right)
        of_element, of_largest, absolute = tolerances.get(right.dtype.name, tolerances[""])
        found, right = found.astype(np.float64), right.astype(np.float64)
        largest = np.abs(right[np.isfinite(right)]).max(initial=0)
        return np.allclose(found, right, of_element, absolute + of_largest * largest, True)

    return len(outputs) == len(expected) and all(map(close, outputs, expected))


def run(session, inputs):
    """By way of bytes where it can, since the session has no NumPy type for bfloat16 and such."""

    def to_value(array):
        tensor = numpy_helper.from_array(array)
        value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
        ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
        return value

    def to_array(value):
        data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        return from_bytes(value.element_type(), value.shape(), data)

    feed = dict(zip((port.name for port in session.get_inputs()), inputs, strict=True))
    ports = (*session.get_inputs(), *session.get_outputs())
    if not all(re.match(r"tensor\((?!string)", port.type) for port in ports):
        return session.run(None, feed)
    values = {name: to_value(array) for name, array in feed.items()}
    return [to_array(value) for value in session.run_with_ort_values(None, values)]


def from_bytes(element_type, shape, data):
    return numpy_helper.to_array(
        onnx.TensorProto(data_type=element_type, dims=shape, raw_data=data)
    )


def verdict(case, tolerances):
    """A case may go wrong only where it does in ONNX Runtime alone, and then in the same way."""

    def attempt(create):
        try:
            session = create(case / "model.onnx")
            return session, [run(session, inputs) for inputs, _ in data]
        except Exception as error:
            return error, None

    def all_agree(results, expected):
        return all(agree(*pair, tolerances) for pair in zip(results, expected, strict=True))

    if is_random(case):
        return "random"
    data = samples(case)
    session, results = attempt(with_quern)
    if results and all_agree(results, [outputs for _, outputs in data]):
        return "whole" if is_whole(session) else "split" if parts(session) else "left"
    _, alone = attempt(without_quern)
    if not results:
        return f"FAILED: {session}" if alone else "refused by both"
    return "wrong in both" if alone and all_agree(results, alone) else "WRONG"


def check_all(cases, tolerances):
    verdicts = {}
    for case in cases:
        verdicts.setdefault(verdict(case, tolerances), []).append(case.name)
    print({name: len(each) if len(each) > 12 else each for name, each in verdicts.items()})
    assert {name: each for name, each in verdicts.items() if name[0].isupper()} == {}
    return verdicts


def test_the_node_tests_give_no_wrong_answer():
    assert len(check_all(NODE_TESTS, OPERATOR)["whole"]) >= 1450


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_projects_cases_give_no_wrong_answer(folder):
    if "QUERN_TEST_DATA" not in os.environ:
        pytest.skip("QUERN_TEST_DATA is not set")
    cases = sorted(Path(os.environ["QUERN_TEST_DATA"], folder).glob("*/"))
    assert len(check_all(cases, FOLDERS[folder])["whole"]) > len(cases) / 2


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    (library,) = Path(ort.__file__).parent.glob("capi/libonnxruntime.so.*")
    (folder / "libonnxruntime.so.1").symlink_to(library)
    archive = ROOT / "examples/onnxruntime/librun_model.a"
    # The system's C++ library may be older than the one that the archive was compiled for.
    gcc = Path(f"{os.environ['QUERN_GCC']}-linux-{os.uname().machine}")
    (cxx_library,) = gcc.glob("lib/gcc/*/*/libstdc++.a")
    flags = [f"-Wl,-rpath,{folder},--exclude-libs,ALL", "-o", folder / "run_model"]
    subprocess.run(["c++", archive, library, cxx_library, *flags], check=True)
    return [folder / "run_model", quern.ort_provider_path()]


def test_the_cpp_example_passes_options_on(example, tmp_path):
    command = [*example, ROOT / "examples/demo/float.onnx", f"log={tmp_path}/log"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "output_0.bin: 1 10\n"
    assert "chose " in (tmp_path / "log").read_text()


def test_the_cpp_example_passes_the_node_tests_that_python_does(example, tmp_path):
    passed = 0
    for case in NODE_TESTS[:: int(os.environ.get("QUERN_EXAMPLE_EVERY", 50))]:
        if verdict(case, OPERATOR) not in ("whole", "split"):
            continue
        ((inputs, expected),) = samples(case)
        declared = [port.shape for port in with_quern(case / "model.onnx").get_inputs()]
        if not all(map(is_raw, inputs + expected)) or declared != [list(x.shape) for x in inputs]:
            continue  # The example reads raw elements in the declared shape.
        for i, x in enumerate(inputs):
            (tmp_path / f"{i}.bin").write_bytes(numpy_helper.from_array(x).raw_data)
        command = [*example, case / "model.onnx", *(f"{i}.bin" for i in range(len(inputs)))]
        lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
        outputs = []
        for line, right in zip(lines, expected, strict=True):
            path, shape = line.split(":")
            element_type = onnx.helper.np_dtype_to_tensor_dtype(right.dtype)
            data = (tmp_path / path).read_bytes()
            outputs.append(from_bytes(element_type, map(int, shape.split()), data))
        assert agree(outputs, expected, OPERATOR), case.name
        passed += 1
    print(passed, "passed")
    assert passed >= 20
