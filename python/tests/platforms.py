"""Marks for tests that cannot run on every platform."""

import os
import sys

import pytest

UNDER_QEMU = "qemu" in os.environ.get("EMULATOR", "")

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Windows has no such thing")

needs_opencl = pytest.mark.skipif(UNDER_QEMU, reason="the machine's drivers are for its processor")

needs_large_packages = pytest.mark.skipif(
    bool(os.environ.get("EMULATOR")), reason="a port's Python has only a few packages"
)
