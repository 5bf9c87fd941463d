"""A case is a folder with a model and its samples, laid out as ONNX's own tests are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from testing.bench.builder import Feed

MODEL = "model.onnx"

# How the names of a decoder's cache begin, as inputs and as outputs.
PAST, PRESENT = "past_key_values.", "present."
TOKENS = 100  # How many a decoder generates after its prompt.


@dataclass(frozen=True)
class Sample:
    feed: Feed
    outputs: list[np.ndarray]


def write_sample(case: Path, index: int, sample: Sample) -> None:
    folder = case / f"test_data_set_{index}"
    folder.mkdir(exist_ok=True)
    for i, (name, array) in enumerate(sample.feed.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"input_{i}.pb")
    for i, array in enumerate(sample.outputs):
        onnx.save_tensor(numpy_helper.from_array(array), folder / f"output_{i}.pb")


def read_samples(case: Path) -> list[Sample]:
    def tensors(folder: Path, kind: str) -> list[onnx.TensorProto]:
        count = len(list(folder.glob(f"{kind}_*.pb")))
        return [onnx.load_tensor(folder / f"{kind}_{i}.pb") for i in range(count)]

    return [
        Sample(
            {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors(folder, "input")},
            [numpy_helper.to_array(tensor) for tensor in tensors(folder, "output")],
        )
        for folder in sorted(case.glob("test_data_set_*"))
    ]
