"""arm_run RUNTIME MODEL FEED OUTPUTS [OPTION=VALUE...]: the half of `arm` that QEMU runs."""

import os
import sys
from pathlib import Path

import numpy as np

from testing.bench.runtimes import LOADERS


def main(runtime: str, model: str, feed: str, outputs: str, *options: str) -> None:
    inputs = dict(np.load(feed))
    settings = dict(option.split("=", 1) for option in options)
    loaded = LOADERS[runtime](Path(model), inputs, threads=1, **settings)
    for _ in range(2):
        loaded.run()
        os.getppid()  # count_instructions.c prints its count here.
    np.savez(outputs, *loaded.outputs())


if __name__ == "__main__":
    main(*sys.argv[1:])
