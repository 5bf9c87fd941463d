"""Puts an installed tree into the wheel: QUERN_PREFIX's, or else one that ./dev builds."""

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CONTENTS = ("bin/quern", "lib/libquern.so.1", "lib/quern", "share/doc/quern")
PROVIDER = "lib/libquern_onnxruntime.so"  # Only a build with ONNX Runtime's headers has it.


class InstalledTree(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("to work on the package, see docs/development.md")
        self._scratch = tempfile.TemporaryDirectory()
        prefix = os.environ.get("QUERN_PREFIX")
        if not prefix:
            prefix = self._scratch.name
            subprocess.run(
                [Path(self.root, "dev"), "install", "--runtime-only", prefix], check=True
            )
        optional = [PROVIDER] if Path(prefix, PROVIDER).exists() else []
        for path in (*CONTENTS, *optional):
            build_data["force_include"][str(Path(prefix, path))] = f"quern/{path}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
