"""Writes a DLL's import library for x64, in the form that Microsoft's own tools do.

binutils writes another form, of whole objects, which Microsoft does not document that its linker
takes. The structures here are those of Microsoft's "PE Format".
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

_AMD64 = 0x8664
_EXTERNAL, _STATIC, _SECTION = 2, 3, 104  # Symbols' storage classes.
_UNDEFINED = 0  # In place of a section's number, which counts from 1.
_RELATIVE_TO_IMAGE = 3  # IMAGE_REL_AMD64_ADDR32NB
_WRITABLE_DATA = 0xC0000040
_CODE_BY_NAME = 1 << 2


class _Section(NamedTuple):
    name: bytes
    alignment: int
    data: bytes
    relocations: Sequence[tuple[int, int]] = ()  # Each an offset, and the index of a symbol.


def _object(sections: list[_Section], symbols: list[tuple[bytes, int, int]]) -> bytes:
    """Each symbol has a name, a section and a storage class."""
    start = 20 + 40 * len(sections)
    headers = contents = table = strings = b""
    for name, alignment, data, relocations in sections:
        at = start + len(contents)
        relocations_at = at + len(data) if relocations else 0
        flags = _WRITABLE_DATA | alignment.bit_length() << 20
        headers += struct.pack(
            "<8s8xIII4xH2xI", name, len(data), at, relocations_at, len(relocations), flags
        )
        contents += data + b"".join(
            struct.pack("<IIH", *r, _RELATIVE_TO_IMAGE) for r in relocations
        )
    for name, section, storage in symbols:
        field = name if len(name) <= 8 else struct.pack("<4xI", 4 + len(strings))
        strings += b"" if len(name) <= 8 else name + b"\0"
        table += struct.pack("<8s4xh2xBx", field, section, storage)
    header = struct.pack("<HH4xII4x", _AMD64, len(sections), start + len(contents), len(symbols))
    return header + headers + contents + table + struct.pack("<I", 4 + len(strings)) + strings


def _tables(dll: bytes) -> list[tuple[list[bytes], bytes]]:
    """The DLL's entry in a program's directory of imports, and the zeros that end each table."""
    stem = dll.removesuffix(b".dll")
    entry, last_entry = b"__IMPORT_DESCRIPTOR_" + stem, b"__NULL_IMPORT_DESCRIPTOR"
    last_thunk = b"\x7f" + stem + b"_NULL_THUNK_DATA"
    # The entry points to the name ($6), the lookup table ($4) and the address table ($5).
    descriptor = _object(
        [
            _Section(b".idata$2", 4, bytes(20), [(12, 2), (0, 3), (16, 4)]),
            _Section(b".idata$6", 2, dll + b"\0"),
        ],
        [
            (entry, 1, _EXTERNAL),
            (b".idata$2", 1, _SECTION),
            (b".idata$6", 2, _STATIC),
            (b".idata$4", _UNDEFINED, _SECTION),
            (b".idata$5", _UNDEFINED, _SECTION),
            (last_entry, _UNDEFINED, _EXTERNAL),
            (last_thunk, _UNDEFINED, _EXTERNAL),
        ],
    )
    directory_end = _object([_Section(b".idata$3", 4, bytes(20))], [(last_entry, 1, _EXTERNAL)])
    table_ends = _object(
        [_Section(name, 8, bytes(8)) for name in (b".idata$5", b".idata$4")],
        [(last_thunk, 1, _EXTERNAL)],
    )
    return [([entry], descriptor), ([last_entry], directory_end), ([last_thunk], table_ends)]


def _import(dll: bytes, function: bytes) -> tuple[list[bytes], bytes]:
    names = function + b"\0" + dll + b"\0"
    header = struct.pack("<2xH2xH4xI2xH", 0xFFFF, _AMD64, len(names), _CODE_BY_NAME)
    return [b"__imp_" + function, function], header + names


def _member(name: bytes, data: bytes) -> bytes:
    header = b"%-16s%-12d%-6d%-6d%-8o%-10d`\n" % (name + b"/", 0, 0, 0, 0o644, len(data))
    return header + data + b"\n" * (len(data) % 2)


def import_library(dll: str, functions: Sequence[str]) -> bytes:
    """`dll` is a name of at most 15 letters."""
    name = dll.encode()
    members = _tables(name) + [_import(name, function.encode()) for function in sorted(functions)]
    symbols = [symbol for defined, _ in members for symbol in defined]

    # The first member says where each symbol is defined.
    names = b"".join(symbol + b"\0" for symbol in symbols)
    start = b"!<arch>\n"
    first = len(start + _member(b"", bytes(4 + 4 * len(symbols)) + names))
    offsets, body = [], b""
    for defined, data in members:
        offsets += [first + len(body)] * len(defined)
        body += _member(name, data)
    index = struct.pack(f">{1 + len(offsets)}I", len(offsets), *offsets) + names
    return start + _member(b"", index) + body
