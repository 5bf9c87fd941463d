"""The operators around a network, each alone, at the size that it has in some kind of model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto

from testing.bench.builder import Builder, Network, Value

OPERATORS: dict[str, Callable[[], Network]] = {}


class Inputs(Builder):
    def fed(self, data: np.ndarray) -> Value:
        return self.input(f"input_{len(self._feed)}", data)

    def floats(self, *shape: int) -> Value:
        return self.fed(self.normal(shape))

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        return self.random.uniform(low, high, shape).astype(np.float32)

    def integers(self, end: int, *shape: int, dtype: Any = np.int64) -> Value:
        return self.fed(self.random.integers(0, end, shape).astype(dtype))

    def distinct(self, rows: int, columns: int) -> np.ndarray:
        """From 0 to 1, without the ties that runtimes break differently."""
        ramp = np.tile(np.arange(columns, dtype=np.float32) / columns, (rows, 1))
        return self.random.permuted(ramp, axis=1)

    def top_k(self, rows: int, columns: int, k: int) -> list[Value]:
        scores = self.fed(self.distinct(rows, columns))
        return [Value(name) for name in self.node("TopK", [scores, [k]], 2)]

    def boxes(self, count: int, side: float) -> np.ndarray:
        """Corners, of boxes from 2 to 30% of the image's side."""
        corner = self.uniform(0, 0.7 * side, count, 2)
        return np.hstack([corner, corner + self.uniform(0.02 * side, 0.3 * side, count, 2)])

    def flow(self, side: int) -> Value:
        """A grid that moves each pixel by a few."""
        axis = np.linspace(-1, 1, side, dtype=np.float32)
        grid = np.stack(np.meshgrid(axis, axis), -1)[None]
        return self.fed(grid + self.normal(grid.shape, 4 / side))


def _operator(build: Callable[[Inputs], Value | list[Value]]) -> None:
    def make() -> Network:
        b = Inputs()
        outputs = build(b)
        return b.finish(*outputs if isinstance(outputs, list) else [outputs])

    OPERATORS[build.__name__] = make


@_operator
def argmax_pixels(b: Inputs) -> Value:
    """A segmenter's classes."""
    return b.op("ArgMax", b.floats(1, 21, 512, 512), axis=1)


@_operator
def argmax_anchors(b: Inputs) -> Value:
    """A detector's classes."""
    return b.op("ArgMax", b.floats(1, 8400, 80), axis=2)


@_operator
def argmin_codes(b: Inputs) -> Value:
    """The nearest entries of an audio codec's codebook."""
    return b.op("ArgMin", b.floats(750, 1024), axis=1)


@_operator
def topk_detections(b: Inputs) -> list[Value]:
    return b.top_k(1, 8400 * 80, 300)


@_operator
def topk_tokens(b: Inputs) -> list[Value]:
    return b.top_k(8, 50257, 50)


@_operator
def topk_experts(b: Inputs) -> list[Value]:
    return b.top_k(2048, 64, 8)


@_operator
def nms_classes(b: Inputs) -> Value:
    """A one-stage detector's, where a hundredth of the scores pass."""
    boxes, scores = b.boxes(8400, 640)[None], b.distinct(80, 8400)[None]
    return b.op("NonMaxSuppression", b.fed(boxes), b.fed(scores), [100], [0.5], [0.99])


@_operator
def nms_proposals(b: Inputs) -> Value:
    boxes, scores = b.boxes(6000, 800)[None], b.distinct(1, 6000)[None]
    return b.op("NonMaxSuppression", b.fed(boxes), b.fed(scores), [1000], [0.7])


@_operator
def gather_elements(b: Inputs) -> Value:
    """DeBERTa's relative positions."""
    return b.op("GatherElements", b.floats(12, 256, 512), b.integers(512, 12, 256, 256), axis=2)


@_operator
def gather_nd(b: Inputs) -> Value:
    """The features of keypoints."""
    return b.op("GatherND", b.floats(128, 128, 64), b.integers(128, 10000, 2))


@_operator
def scatter_nd(b: Inputs) -> Value:
    """Lidar pillars onto their grid."""
    places = b.random.permutation(248 * 216)[:12000, None]
    return b.op("ScatterND", b.floats(248 * 216, 64), b.fed(places), b.floats(12000, 64))


@_operator
def scatter_add(b: Inputs) -> Value:
    """Messages along a graph's edges."""
    targets = b.fed(b.random.integers(0, 2708, (10556, 1)).repeat(64, 1))
    return b.op(
        "ScatterElements", b.floats(2708, 64), targets, b.floats(10556, 64), reduction="add"
    )


@_operator
def non_zero(b: Inputs) -> Value:
    return b.op("NonZero", b.fed(b.uniform(0, 1, 1024, 1024) < 0.1))


@_operator
def cumsum_rows(b: Inputs) -> Value:
    """The mass of sorted tokens, for nucleus sampling."""
    return b.op("CumSum", b.fed(b.uniform(0, 1, 8, 50257)), 1)


@_operator
def cumsum_columns(b: Inputs) -> Value:
    """Half of an integral image."""
    return b.op("CumSum", b.fed(b.uniform(0, 1, 720, 1280)), 0)


@_operator
def grid_sample_image(b: Inputs) -> Value:
    return b.op("GridSample", b.floats(1, 3, 512, 512), b.flow(512), align_corners=1)


@_operator
def grid_sample_features(b: Inputs) -> Value:
    return b.op("GridSample", b.floats(1, 64, 128, 128), b.flow(128), padding_mode="border")


@_operator
def roi_align(b: Inputs) -> Value:
    inputs = b.floats(1, 256, 50, 50), b.fed(b.boxes(100, 800)), np.zeros(100, np.int64)
    bins = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    return b.op("RoiAlign", *inputs, spatial_scale=1 / 16, **bins)


@_operator
def pow_gamma(b: Inputs) -> Value:
    return b.op("Pow", b.fed(b.uniform(0, 1, 1, 3, 512, 512)), 1 / 2.2)


@_operator
def atan(b: Inputs) -> Value:
    """A spectrogram's phases."""
    return b.op("Atan", b.floats(513, 800))


@_operator
def add_int64(b: Inputs) -> Value:
    return b.op("Add", b.integers(10**6, 512, 512), b.integers(10**6, 512, 512))


@_operator
def mod_int64(b: Inputs) -> Value:
    """From places to columns."""
    return b.op("Mod", b.integers(10**6, 512, 512), 640)


@_operator
def equal_int32(b: Inputs) -> Value:
    """One class's mask."""
    return b.op("Equal", b.integers(21, 1024, 1024, dtype=np.int32), np.int32(15))


@_operator
def sum_int64(b: Inputs) -> Value:
    """The lengths of masks."""
    return b.op("ReduceSum", b.integers(2, 512, 512), [1])


@_operator
def cast_to_int64(b: Inputs) -> Value:
    return b.op("Cast", b.fed(b.uniform(0, 640, 512, 512)), to=TensorProto.INT64)


@_operator
def one_hot(b: Inputs) -> Value:
    """A file's bytes, as a classifier of file types reads them."""
    return b.op("OneHot", b.integers(257, 1, 2048), 257, [0.0, 1.0])


@_operator
def sum_all(b: Inputs) -> Value:
    return b.op("ReduceSum", b.fed(b.uniform(0, 1, 1, 3, 1024, 1024)))
