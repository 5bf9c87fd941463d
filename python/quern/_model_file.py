"""Reads from an ONNX file the two things that ONNX Runtime's options ask for, and the C API omits.

The numbers are those of the fields in onnx.proto. Weights are stepped over, and never read.
"""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quern import errors
from quern._abi import decode

_VARINT, _FIXED64, _LENGTH, _FIXED32 = 0, 1, 2, 5  # Protobuf's wire types.

_GRAPH = 7  # Of ModelProto.
_INITIALIZER_NAME, _SPARSE_INITIALIZER_NAME = (5, 8), (15, 1, 8)  # From GraphProto.
_INPUT = 11  # Of GraphProto.
_NAME, _DIMENSION = 1, (2, 1, 2, 1)  # From ValueInfoProto.
_DENOTATION = 3  # Of Dimension.


class _Message:
    def __init__(self, data: bytes | mmap.mmap, start: int, end: int) -> None:
        self._data, self._start, self._end = data, start, end

    def text(self) -> str:
        return decode(self._data[self._start : self._end])

    def find(self, number: int, *deeper: int) -> Iterator["_Message"]:
        """The messages or texts at the end of a path of fields."""
        at = self._start
        while at < self._end:
            key, at = self._varint(at)
            if key & 7 == _VARINT:
                at = self._varint(at)[1]
            elif key & 7 == _LENGTH:
                size, at = self._varint(at)
                if key >> 3 == number:
                    field = _Message(self._data, at, at + size)
                    yield from field.find(*deeper) if deeper else [field]
                at += size
            else:
                at += {_FIXED64: 8, _FIXED32: 4}[key & 7]

    def _varint(self, at: int) -> tuple[int, int]:
        value = 0
        for shift in range(0, 70, 7):
            byte, at = self._data[at], at + 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value, at
        raise ValueError("a number has over ten bytes")


@contextmanager
def _opened(model: bytes | Path) -> Iterator[_Message]:
    try:
        if isinstance(model, bytes):
            yield _Message(model, 0, len(model))
        else:
            with model.open("rb") as f, mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield _Message(data, 0, len(data))
    except FileNotFoundError as error:
        raise errors.NotFoundError(f'cannot load "{model!s}": {error.strerror}') from None
    except (LookupError, ValueError):
        raise errors.BadFileError("the model is damaged, or is not ONNX") from None


def initializer_names(model: bytes | Path) -> set[str]:
    with _opened(model) as message:
        paths = _INITIALIZER_NAME, _SPARSE_INITIALIZER_NAME
        return {name.text() for path in paths for name in message.find(_GRAPH, *path)}


def denotations(model: bytes | Path) -> dict[tuple[str, int], str]:
    """Such as "DATA_BATCH", by the input's name and the axis."""
    with _opened(model) as message:
        return {
            (name.text(), axis): denotation.text()
            for port in message.find(_GRAPH, _INPUT)
            for name in port.find(_NAME)
            for axis, dimension in enumerate(port.find(*_DIMENSION))
            for denotation in dimension.find(_DENOTATION)
        }
