import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # For the real ONNX Runtime, here and in subprocesses.


@pytest.fixture
def root() -> Path:
    return ROOT


@pytest.fixture
def classifier() -> Path:
    """Takes "images", [batch, 1, 28, 28], and gives "scores", [batch, 10]."""
    return ROOT / "examples/demo/float.onnx"


@pytest.fixture
def images() -> np.ndarray:
    return np.random.default_rng(0).random((3, 1, 28, 28), np.float32)
