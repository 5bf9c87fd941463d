"""Quantises models with ONNX Runtime's quantiser, in the ways that its manual recommends."""

import logging
from collections.abc import Sequence
from pathlib import Path

from onnxruntime import quantization

from testing.bench.builder import Feed

logging.getLogger().setLevel(logging.ERROR)  # It advises a pre-processing that these need not.


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def static(source: Path, target: Path, feeds: Sequence[Feed]) -> Path:
    """QDQ, with unsigned activations whose ranges are those on `feeds`."""
    quantization.quantize_static(
        source,
        target,
        _Calibration(feeds),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
    )
    return target


def dynamic(source: Path, target: Path) -> Path:
    """Signed weights, and activations that are quantised in each run."""
    quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QInt8)
    return target
