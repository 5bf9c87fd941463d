"""Warnings that point at the caller's code, however deep in this package they arise."""

import inspect
import traceback
import warnings
from itertools import takewhile


def warn(message: str) -> None:
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    own = list(takewhile(lambda name: name.startswith("quern."), modules))
    warnings.warn(message, stacklevel=len(own) + 1)
