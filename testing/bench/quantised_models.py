"""The files of the suite `quantised`, as ONNX Runtime's quantisers make them."""

import logging
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from testing.bench import cases, image_networks
from testing.bench.builder import Feed

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_TOKENS = 128

Quantiser = Callable[[Path, Path], None]  # From a float file, to a new one.


@dataclass(frozen=True)
class Quantised:
    model: Path
    original: Path  # In float32.
    feed: Feed


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def static(feeds: Sequence[Feed], source: Path, target: Path) -> None:
    """QDQ: unsigned activations with the ranges that `feeds` give, signed weights by channel."""
    quantization.quantize_static(
        source,
        target,
        _Calibration(feeds),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
    )


def dynamic(source: Path, target: Path) -> None:
    quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QInt8)


def four_bits(source: Path, target: Path) -> None:
    """MatMulNBits in blocks of 32, which may quantise its activations."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(
        onnx.load(source), block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantiser.process()
    onnx.save(quantiser.model.model, target)


class Files:
    """Makes each file once. The other suites' folders lie beside this one's."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self._scratch = folder, scratch
        folder.mkdir(parents=True, exist_ok=True)
        logging.disable(logging.WARNING)  # The quantisers name every tensor that they pass over.

    def quantised(self, name: str, quantiser: Quantiser, original: Path, feed: Feed) -> Quantised:
        model, draft = self._folder / f"{name}.onnx", self._folder / f".{name}.onnx"
        if not model.exists():
            quantiser(original, draft)
            draft.rename(model)
        return Quantised(model, original, feed)

    def network(self, name: str) -> Quantised:
        if name == "minilm":
            return _minilm()
        network = getattr(image_networks, name)()
        original = network.save(self._scratch / f"{name}.onnx")
        return self.quantised(name, partial(static, [network.feed]), original, network.feed)

    def decoder(self, name: str) -> Quantised:
        """`name` is that of a decoder of the suite `shapes`, and "_int8" or "_int4"."""
        source, _, kind = name.rpartition("_")
        case = self._folder.with_name("shapes") / source
        if not case.exists():
            _run("export_dynamic", case.parent, source)
        (prompt,) = cases.read_samples(case)
        quantiser = dynamic if kind == "int8" else four_bits
        return self.quantised(name, quantiser, case / cases.MODEL, prompt.feed)

    def pretrained_resnet(self) -> tuple[Quantised, list[cases.Sample]]:
        """With photographs, on which it is calibrated, and the float model's scores for them."""
        case = self._folder.with_name("pretrained") / "resnet50_torchscript"
        if not case.exists():
            _run("export", case.parent, "--only", "resnet50")
        samples = cases.read_samples(case)
        feeds = [sample.feed for sample in samples]
        quantiser = partial(static, feeds)
        return self.quantised("pretrained", quantiser, case / cases.MODEL, feeds[0]), samples


def _run(module: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-m", f"testing.bench.{module}", *arguments]
    subprocess.run(command, stdout=sys.stderr, check=True)


def _minilm() -> Quantised:
    """Its publisher has quantised it dynamically."""
    from huggingface_hub import hf_hub_download

    model, original = (
        Path(hf_hub_download(MINILM, f"onnx/{name}.onnx")) for name in ("model_quantized", "model")
    )
    words = np.random.default_rng(0).integers(2000, 30000, (1, MINILM_TOKENS))
    feed = {
        "input_ids": words,
        "attention_mask": np.ones_like(words),
        "token_type_ids": np.zeros_like(words),
    }
    return Quantised(model, original, feed)
