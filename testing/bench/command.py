"""The installed `quern` command."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

from quern._system import PREFIX
from testing.bench.builder import Feed


def quern(*arguments: object, driver_cache: object = None, **options: object) -> str:
    """Returns its standard output. `driver_cache` is a folder for what NVIDIA's driver builds."""
    environment = {**os.environ, "CUDA_CACHE_PATH": str(driver_cache)} if driver_cache else None
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [str(PREFIX / "bin" / "quern"), *map(str, arguments), *flags]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {result.stderr.strip()}")
    return result.stdout


def bench(model: Path, *arguments: object, **options: object) -> dict[str, Any]:
    return dict(json.loads(quern("bench", model, "--json", *arguments, **options)))


def first_result_ms(model: Path, feed: Feed, **options: object) -> float:
    """The whole life of a process that runs the model once."""
    inputs = []
    for index, (name, array) in enumerate(feed.items()):
        path = model.with_name(f"input_{index}.npy")
        np.save(path, array)
        inputs.append(f"--input={name}={path}")
    start = time.perf_counter()
    quern("run", model, *inputs, **options)
    return (time.perf_counter() - start) * 1e3
