"""Patches a process that `python -m quern.patch` has started, directly or not."""

import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path

sys.path[:] = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]

# This file hides the installation's own of the same name, if it has one.
_this = sys.modules.pop(__name__)
if importlib.util.find_spec(__name__):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _this)

# The process may be another Python altogether, which lacks quern.
if "QUERN_PATCH_OPTIONS" in os.environ and importlib.util.find_spec("quern"):
    importlib.import_module("quern").patch_onnxruntime(
        **json.loads(os.environ["QUERN_PATCH_OPTIONS"])
    )
