"""Model files as they reach people, sound and unsound."""

import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import floats, make_model, network, output, port, quern, refusal
from numpy.testing import assert_array_equal
from onnx import helper


def run_refusal(*flags):
    return refusal("run", "model.onnx", "--input=x.npy", *flags)


def save_with_external_weights(model, location="weights.bin"):
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.bin")
    model.graph.initializer[0].external_data[0].value = location
    Path("model.onnx").write_bytes(model.SerializeToString())


@pytest.mark.parametrize("command", ["inspect", "run", "bench", "verify", "tune"])
def test_a_missing_model(command):
    assert "absent.onnx" in refusal(command, "absent.onnx")


@pytest.mark.parametrize(
    ("contents", "fault"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        (b"\n<!DOCTYPE html>\n<html></html>", "web page"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch"),
        (b"just some text\n", "ONNX"),
    ],
)
def test_a_file_that_is_no_model(contents, fault):
    Path("model.onnx").write_bytes(contents)
    message = refusal("inspect", "model.onnx")
    assert "model.onnx" in message
    assert fault in message


def test_a_pytorch_checkpoint():
    with zipfile.ZipFile("model.onnx", "w") as archive:
        archive.writestr("archive/data.pkl", "")
    assert "PyTorch" in refusal("inspect", "model.onnx")


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.99])
def test_a_model_cut_short(kept):
    whole = network().SerializeToString()
    Path("model.onnx").write_bytes(whole[: int(kept * len(whole))])
    assert "cut" in run_refusal()


def test_a_cycle():
    model = network()
    model.graph.node[0].input[0] = "features"
    onnx.save(model, "model.onnx")
    assert "cycle" in run_refusal()


def test_weights_shorter_than_their_shape():
    model = network()
    model.graph.initializer[0].dims[0] += 1
    onnx.save(model, "model.onnx")
    assert '"w"' in run_refusal()


def test_all_unknown_operators_are_listed_at_once():
    model = network()
    model.graph.node[0].op_type = "Grind"
    model.graph.node[2].op_type = "Sift"
    onnx.save(model, "model.onnx")
    message = run_refusal()
    assert "Grind" in message
    assert "Sift" in message


def test_nodes_out_of_order_and_wrong_value_info():
    model = network()
    expected = output("--input=x.npy")
    model.graph.node.reverse()
    model.graph.value_info.append(port("sums", [7, 7], np.int32))
    onnx.save(model, "model.onnx")
    assert_array_equal(output("--input=x.npy"), expected)


def test_external_weights_behind_the_hugging_face_caches_links():
    model = network()
    expected = output("--input=x.npy")
    save_with_external_weights(model)
    assert_array_equal(output("--input=x.npy"), expected)

    Path("blobs").mkdir()
    Path("snapshots/1").mkdir(parents=True)
    for blob, name in enumerate(["model.onnx", "weights.bin"]):
        Path(name).rename(f"blobs/{blob}")
        Path("snapshots/1", name).symlink_to(f"../../blobs/{blob}")
    assert_array_equal(output("--input=x.npy", model="snapshots/1/model.onnx"), expected)


def test_external_weights_past_4_gb_into_their_file():
    model = network()
    expected = output("--input=x.npy")
    save_with_external_weights(model)
    weights = Path("weights.bin").read_bytes()
    with Path("weights.bin").open("wb") as sparse:
        sparse.seek(5 << 30)
        sparse.write(weights)
    model.graph.initializer[0].external_data[1].value = str(5 << 30)
    Path("model.onnx").write_bytes(model.SerializeToString())
    assert_array_equal(output("--input=x.npy"), expected)


def test_external_weights_missing_or_short():
    save_with_external_weights(network())
    Path("weights.bin").write_bytes(b"1234")
    assert "weights.bin" in run_refusal()
    Path("weights.bin").unlink()
    assert "weights.bin" in run_refusal()


@pytest.mark.parametrize("location", ["../weights.bin", "{cwd}/weights.bin", "link.bin"])
def test_external_weights_outside_the_models_folder(location):
    save_with_external_weights(network(), location.format(cwd=Path.cwd()))
    Path("inner").mkdir()
    Path("model.onnx").rename("inner/model.onnx")
    Path("inner/link.bin").symlink_to("../weights.bin")
    assert "folder" in refusal("run", "inner/model.onnx", "--input=x.npy")


def test_an_index_out_of_range():
    node = helper.make_node("Gather", ["table", "x"], ["y"], "embedding")
    make_model([node], [port("x", [2], np.int64)], [port("y")], table=floats(10, 4))
    np.save("x.npy", [3, 12])
    message = run_refusal()
    assert "embedding" in message
    assert "12" in message


def test_a_tensor_beyond_the_memory_limit():
    node = helper.make_node("Expand", ["x", "shape"], ["y"], "spread")
    np.save("x.npy", floats(1))
    make_model([node], [port("x", [1])], [port("y")], shape=np.int64([1000, 1000]))
    quern("run", "model.onnx", "--input=x.npy")
    assert "spread" in run_refusal("--memory-limit=1000000")
    make_model([node], [port("x", [1])], [port("y")], shape=np.int64([10**7, 10**7]))
    assert "limit" in run_refusal()
