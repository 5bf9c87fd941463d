"""Puts an installed tree into the wheel: QUERN_PREFIX's, or else one that ./dev builds."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LINUX = ("bin/quern", "lib/libquern.so.1", "lib/quern", "share/doc/quern")
WINDOWS = ("bin/quern.exe", "bin/quern.dll", "bin/quern", "share/doc/quern")
# Only a build with ONNX Runtime's headers has one.
PROVIDERS = ("lib/libquern_onnxruntime.so", "bin/quern_onnxruntime.dll")

ELF_MACHINES = {62: "x86_64", 183: "aarch64"}


def layout(tree: Path) -> tuple[tuple[str, ...], str]:
    """What the wheel takes of the tree, and the tag of the platform that it was built for."""
    if (tree / WINDOWS[0]).exists():
        return WINDOWS, "win_amd64"
    machine = ELF_MACHINES[int.from_bytes((tree / LINUX[0]).read_bytes()[18:20], "little")]
    return LINUX, f"manylinux_2_17_{machine}"


class InstalledTree(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("to work on the package, see docs/development.md")
        self._scratch = tempfile.TemporaryDirectory()
        tree = Path(os.environ.get("QUERN_PREFIX") or self._build())
        contents, platform = layout(tree)
        for path in (*contents, *(each for each in PROVIDERS if (tree / each).exists())):
            build_data["force_include"][str(tree / path)] = f"quern/{path}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"

    def _build(self) -> str:
        dev = Path(self.root, "dev")
        try:
            subprocess.run([dev, "install", "--runtime-only", self._scratch.name], check=True)
        finally:
            subprocess.run([dev, "bazel", "shutdown"])  # Or its server would outlive pip by hours.
        return self._scratch.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
