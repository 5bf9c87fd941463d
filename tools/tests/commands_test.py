"""Each subcommand, and the flags that they share."""

import json
import os
import re
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, floats, identity, make_model, network, output, port, quern, refusal
from numpy.testing import assert_allclose
from onnx import helper

COMMANDS = ["devices", "inspect", "run", "bench", "verify", "tune"]


def bench(*flags):
    return json.loads(quern("bench", "model.onnx", "--json", "--runs=3", *flags).stdout)


def model_that_falls_back():
    np.save("x.npy", floats(2, 2))
    make_model([helper.make_node("Det", ["x"], ["y"], "det")], [port("x", [2, 2])], [port("y")])


def test_help_and_version():
    assert re.fullmatch(r"quern \d+\.\d+\.\d+\n", quern("--version").stdout)
    overview = quern("--help").stdout
    assert quern("help").stdout == overview
    assert quern("help", "run").stdout == quern("run", "--help").stdout
    for command in COMMANDS:
        assert f"  {command} " in overview
        assert f"Examples:\n  quern {command} " in quern(command, "--help").stdout


def test_the_manual_has_every_flag():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    manual = manual.replace("_", "-").replace("--no-", "--")
    helps = "".join(quern(command, "--help").stdout for command in COMMANDS)
    flags = set(re.findall(r"^  (?:-\w,)?--(?:\[no-\])?([a-z-]+)", helps, re.M))
    assert len(flags) > 30
    assert {flag for flag in flags if not re.search(rf"(--|`){flag}\b", manual)} == set()


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ([], "a command is needed"),
        (["bnech", "model.onnx"], 'did you mean "bench"'),
        (["run"], "a model is needed"),
        (["run", "model.onnx", "--thread=2"], 'did you mean "--threads"'),
        (["run", "model.onnx", "--output_dir", "out"], 'did you mean "--output-dir"'),
        (["run", "model.onnx", "--threads"], "--threads"),
        (["run", "model.onnx", "--threads=many"], "many"),
        (["run", "model.onnx", "--precision=f8"], "f32, tf32, bf16, f16"),
        (["run", "model.onnx", "--std=0"], "positive"),
        (["run", "model.onnx", "--top=0"], "at least 1"),
        (["bench", "model.onnx", "--runs=-1"], "at least 1"),
        (["bench", "model.onnx", "--shape=1x-3"], "1x3x224x224"),
        (["inspect", "model.onnx", "another.onnx"], "another.onnx"),
    ],
)
def test_wrong_usage(arguments, hint):
    identity([1])
    assert hint in refusal(*arguments, status=2)


def test_devices():
    devices = json.loads(quern("devices", "--json").stdout)
    assert {"cpu", "opencl"} <= {device["target"] for device in devices}
    table = quern("devices").stdout
    for device in devices:
        assert all(device[key] in table for key in ("target", "name", "platform", "driver"))


def test_a_broken_plugin_is_skipped_with_its_reason():
    Path("libquern_broken.so").write_text("not a library")
    result = quern("devices", "--json", f"--plugin-path={Path.cwd()}")
    assert "libquern_broken.so" in result.stderr
    assert "cpu" in [device["target"] for device in json.loads(result.stdout)]


def test_without_an_opencl_driver():
    network()
    Path("vendors").mkdir()
    environment = {**os.environ, "OCL_ICD_VENDORS": str(Path("vendors").absolute())}
    assert (
        "Ran on cpu"
        in quern("run", "model.onnx", "-ix.npy", "--target=auto", env=environment).stdout
    )
    assert "Nothing to tune" in quern("tune", "model.onnx", "--target=auto", env=environment).stdout
    result = quern("run", "model.onnx", "-ix.npy", "--target=opencl", env=environment, status=1)
    assert "OpenCL" in result.stderr


def test_an_unknown_target_or_device_gets_the_list():
    network()
    assert "opencl" in refusal("run", "model.onnx", "-ix.npy", "--target=cuda")
    name = json.loads(quern("devices", "--json").stdout)[0]["name"]
    assert name in refusal("run", "model.onnx", "-ix.npy", "--device=abacus")


def test_a_decoder_is_given_one_token_after_its_cache():
    nodes = [
        helper.make_node("Concat", ["past_key", "x"], ["present_key"], axis=2),
        helper.make_node("MatMul", ["attention_mask", "present_key"], ["y"]),
    ]
    inputs = [
        port("x", ["batch", 2, "length", 4]),
        port("attention_mask", ["batch", "past_length + length"]),
        port("past_key", ["batch", 2, "past_length", 4]),
    ]
    make_model(nodes, inputs, [port("y"), port("present_key")])
    result = quern("inspect", "model.onnx", "--target=cpu")
    assert re.findall(r"to be (\w+);", result.stderr) == ["1x2x1x4", "1x128", "1x2x127x4"]


def test_inspect():
    network()
    text = quern("inspect", "model.onnx").stdout
    assert "x  float32 [batch, 16, 9, 9]" in text
    assert re.search(r"Conv +1\n", text)
    assert "Layers" not in text
    assert re.search(
        r"cpu +jit:\S+ +conv +\S*Conv\+Relu", quern("inspect", "model.onnx", "--target=cpu").stdout
    )


def test_inspect_shows_one_bit_layers():
    assert "runs as bits" in quern("inspect", str(ROOT / "examples/demo/one_bit.onnx")).stdout


def test_inspect_draws_a_path_from_input_to_output():
    network(layer='a "b"\\\n')
    dot = quern("inspect", "model.onnx", "--dot").stdout
    labels = dict(re.findall(r'^  (n\d+) \[label="((?:[^"\\]|\\.)*)", ', dot, re.M))
    following = dict(re.findall(r"(n\d+) -> (n\d+);", dot))
    path = ["n0"]
    while path[-1] in following:
        path.append(following[path[-1]])
    assert sorted(path) == sorted(labels)
    names = dict.fromkeys(labels[vertex].split("\\n")[0] for vertex in path)
    assert list(names) == ["x", "pool", 'a \\"b\\"\\\\ ', "softmax", "y"]


def test_fallback_is_reported_and_can_be_forbidden():
    model_that_falls_back()
    assert '"det" to reference' in quern("run", "model.onnx", "-ix.npy").stderr
    assert re.search("det.*falls back: .", quern("inspect", "model.onnx", "--target=cpu").stdout)
    assert "det" in refusal("run", "model.onnx", "-ix.npy", "--no-fallback")


def test_outputs_are_written_in_the_models_order():
    nodes = [helper.make_node("Neg", ["x"], ["../z"]), helper.make_node("Abs", ["x"], ["a"])]
    make_model(nodes, [port("x", [1])], [port("../z"), port("a"), port("../z")])
    np.save("x.npy", np.float32([2]))
    quern("run", "model.onnx", "-ix.npy", "--output-dir", "new/folder")
    files = sorted(Path("new/folder").iterdir())
    assert {file.name: np.load(file).item() for file in files} == {
        "output_0.npy": -2,
        "output_1.npy": 2,
        "output_2.npy": -2,
    }


def test_a_failed_write_leaves_the_old_file():
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    network()
    output("-ix.npy")
    old = Path("out/output_0.npy").read_bytes()
    result = quern("run", "model.onnx", "-ix.npy", "-oout", preexec_fn=limit_files, status=1)
    assert "output_0.npy" in result.stderr
    assert [file.read_bytes() for file in Path("out").iterdir()] == [old]
    with Path("/dev/full").open("w") as full:
        quern("inspect", "model.onnx", stdout=full, status=1)


def test_top_classes_of_each_item():
    identity(["n", 3])
    np.save("x.npy", np.float32([[1, np.nan, 2], [5, 5, 4]]))
    text = quern("run", "model.onnx", "-ix.npy", "--top=9").stdout
    assert re.findall(r"^ +(\d) ", text, re.M) == ["2", "0", "1", "0", "1", "2"]


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_profile(target):
    name = 'a "b"\\\n'
    network(layer=name)
    text = quern("run", "model.onnx", "-ix.npy", "--target", target, "--profile=trace.json").stdout
    assert "GFLOP/s" in text
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    (event,) = (e for e in events if e["name"] == name and "Conv" in e["args"]["ops"])
    assert event["dur"] > 0
    assert "relu" in event["args"]["nodes"]


@pytest.mark.parametrize("flags", [[], ["--on-device"], ["--target=opencl", "--on-device"]])
def test_bench(flags):
    network()
    report = bench("--shape=x=2x16x9x9", "--profile=trace.json", *flags)
    assert report["runs"] == 3
    assert report["shapes"] == {"x": [2, 16, 9, 9]}
    assert all(report[key] > 0 for key in ("median_ms", "load_ms", "peak_rss_mb"))


def test_axes_of_one_name_get_one_size():
    ports = [port("a", ["batch", "length"]), port("b", ["length"])]
    make_model([helper.make_node("Add", ["a", "b"], ["y"])], ports, [port("y")])
    assert bench("--shape", "b=7")["shapes"] == {"a": [1, 7], "b": [7]}
    assert bench()["shapes"] == {"a": [1, 128], "b": [128]}


def test_verify_names_the_first_layer_that_differs():
    network()
    assert "matches the reference" in quern("verify", "model.onnx").stdout
    # Pooling is exact; the sums are rounded in another order than the reference's.
    text = quern("verify", "model.onnx", "--tolerance=1e-12", status=1).stdout
    assert 'first layer that differs is "conv"' in text


def test_random_operators_differ_between_processes_unless_seeded():
    noise = helper.make_node("RandomNormalLike", ["x"], ["y"])
    make_model([noise], [port("x", [8])], [port("y", [8])])
    np.save("x.npy", np.zeros(8, np.float32))
    assert (output("-ix.npy") != output("-ix.npy")).any()
    assert (output("-ix.npy", "--random-seed=0") == output("-ix.npy", "--random-seed=0")).all()
    assert "matches the reference" in quern("verify", "model.onnx").stdout


def test_tune_records_what_later_runs_use():
    network()
    assert "Nothing to tune on cpu" in quern("tune", "model.onnx").stdout
    flags = ["--target=opencl", "--tuning-cache=tuned.json"]
    assert "Tuned for opencl" in quern("tune", "model.onnx", *flags).stdout
    assert json.loads(Path("tuned.json").read_text())
    assert_allclose(output("-ix.npy", *flags), output("-ix.npy"), atol=1e-5)

    Path("tuned.json").write_text("{ broken")
    assert "tuned.json" in refusal("tune", "model.onnx", *flags)
    assert Path("tuned.json").read_text() == "{ broken"


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_engine_options_reach_the_plugin(target):
    network()
    expected = output("-ix.npy", "--target=reference")
    flags = ["--no-memory-pool", "--log", "engine.log", "--dump-sources", "code", "--threads", "3"]
    assert_allclose(output("-ix.npy", "--target", target, *flags), expected, atol=1e-5)
    assert Path("engine.log").read_text()
    assert list(Path("code").iterdir())


def test_options_that_cannot_be_honoured_are_errors():
    network()
    run = ["run", "model.onnx", "-ix.npy"]
    assert "priority" in refusal(*run, "--priority=high")
    assert "cl_khr_throttle_hints" in refusal(*run, "--target=opencl", "--throttle=low")
    assert "-cl-no-such" in refusal(*run, "--target=opencl", "--compiler-options", "-cl-no-such")


def test_single_kernel_gives_no_outputs():
    network()
    assert (
        "not valid" in quern("run", "model.onnx", "-ix.npy", "--single-kernel=conv", "-oout").stdout
    )
    assert not Path("out").exists()
    assert bench("--single-kernel=conv", "--on-device")["runs"] == 3
