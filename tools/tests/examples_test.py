"""The C examples print the right numbers."""

import subprocess

import numpy as np
import pytest
from harness import ROOT, TREE, make_model, port
from onnx import helper


def run_example(name, *arguments):
    source = ROOT / f"examples/c/{name}.c"
    flags = [f"-I{TREE}/include", f"-L{TREE}/lib", f"-Wl,-rpath,{TREE}/lib", "-lquern"]
    subprocess.run(["cc", "-std=c99", source, *flags, "-o", name], check=True)
    return subprocess.check_output([f"./{name}", *arguments], text=True).splitlines()


def test_classify_sees_trousers():
    lines = run_example("classify", ROOT / "examples/demo/float.onnx")
    assert np.argmax([float(line.split()[1]) for line in lines]) == 1


def test_run_model():
    make_model([helper.make_node("Exp", ["x"], ["y"])], [port("x", ["n", "m"])], [port("y")])
    assert (
        run_example("run_model", "model.onnx")[-1] == "output y: float32 [1, 128], starting with 1"
    )


def test_custom_operator():
    assert run_example("custom_operator") == ["-2 -> 0", "1 -> 1", "2 -> 8", "3 -> 27"]


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_primitives_find_the_edge_without_a_reorder(target):
    lines = run_example("primitives", target)
    assert len([line for line in lines if "runs as" in line]) == 2
    assert lines[-1] == "rising edges in frame 2: 0.0 0.0 3.0 0.0"


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_camera_frame_shows_the_box_in_rgb_and_no_padding(target):
    node = helper.make_node("GlobalAveragePool", ["x"], ["y"])
    make_model([node], [port("x", [1, 3, 318, 318])], [port("y")])
    (line,) = run_example("camera_frame", "model.onnx", target)
    box = 100 * 150 / 318**2
    assert np.allclose([float(x) for x in line.split()[1:]], [box, box / 2, 0], atol=1e-3)
