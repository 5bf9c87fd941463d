"""Checks the names that a caller gives, and makes its values arrays that can be bound."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from quern import errors
from quern._handles import Port
from quern.metadata import NodeArg


def _from_numbers(numbers: Any, port: Port) -> np.ndarray:
    """Python's numbers take the input's type, unless an integer would stand for something else."""
    given = np.asarray(numbers)
    # Where integers and floats are mixed, `given` has rounded the large integers.
    array = np.asarray(given if given.dtype.kind in "biu" else numbers, port.element)
    if array.dtype.kind in "biu" and not np.array_equal(array, given):
        raise errors.InvalidArgumentError(
            f"input {port.name!r} has a number that {array.dtype} cannot hold"
        )
    return array


def dense_array(array: np.ndarray) -> np.ndarray:
    """Copies only what is not already dense, aligned and in this machine's byte order."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def dense(value: Any, port: Port) -> np.ndarray:
    if not isinstance(value, np.ndarray):
        if hasattr(value, "__dlpack__"):
            value = np.from_dlpack(value)
        else:
            value = np.asarray(value) if hasattr(value, "dtype") else _from_numbers(value, port)
    return dense_array(value)


def check_names(kind: str, names: Iterable[str], ports: list[Port]) -> None:
    known = [port.name for port in ports]
    for name in names:
        if name not in known:
            raise errors.InvalidArgumentError(f"the model has no {kind} {name!r}; it has {known}")


def check_complete(names: Collection[str], inputs: Iterable[Port | NodeArg]) -> None:
    if missing := [port.name for port in inputs if port.name not in names]:
        raise errors.InvalidArgumentError(f"the feed lacks the model's inputs {missing}")
