"""archive.py OUTPUT PLATFORM STRIP [FOLDER=FILE]...: packs the files as an installed tree.

Programs and libraries are stripped with STRIP. A file named NAME.in becomes NAME, with its blanks
filled in. The same files always give the same bytes.
"""

import calendar
import gzip
import io
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

from import_library import import_library

Tree = dict[PurePosixPath, bytes]

HEADER = Path("api/quern/quern.h")
DATE = (2000, 1, 1, 0, 0, 0)


def is_binary(contents: bytes) -> bool:
    return contents.startswith((b"\x7fELF", b"MZ"))


def installed(file: Path, strip: str, blanks: dict[str, str]) -> bytes:
    contents = file.read_bytes()
    if file.suffix == ".in":
        return re.sub(rb"@(\w+)@", lambda blank: blanks[blank[1].decode()].encode(), contents)
    if not is_binary(contents):
        return contents
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, file.name)
        # A DLL holds the time at which it was last written.
        subprocess.run([strip, "-o", stripped, file], check=True, env={"SOURCE_DATE_EPOCH": "0"})
        return stripped.read_bytes()


def write_tar(output: Path, tree: Tree, links: dict[PurePosixPath, str]) -> None:
    folders = {folder for path in tree for folder in path.parents if folder.name}
    with (
        gzip.GzipFile(output, "wb", compresslevel=6, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for path in sorted([*folders, *tree, *links]):
            entry, contents = tarfile.TarInfo(str(path)), tree.get(path, b"")
            entry.mtime, entry.size = calendar.timegm(DATE), len(contents)
            entry.mode = 0o755 if path not in tree or is_binary(contents) else 0o644
            if path in folders:
                entry.type = tarfile.DIRTYPE
            elif path in links:
                entry.type, entry.linkname = tarfile.SYMTYPE, links[path]
            archive.addfile(entry, io.BytesIO(contents))


def write_zip(output: Path, tree: Tree) -> None:
    with zipfile.ZipFile(output, "w") as archive:
        for path, contents in sorted(tree.items()):
            entry = zipfile.ZipInfo(str(path), DATE)
            entry.external_attr = (0o100755 if is_binary(contents) else 0o100644) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)


def main(output: str, platform: str, strip: str, *placements: str) -> None:
    header = HEADER.read_text(encoding="utf-8")
    (version,) = re.findall(r'#define QUERN_VERSION "(.+)"', header)
    is_windows = platform.startswith("windows")
    blanks = {"VERSION": version, "PLUGINS": "bin/quern" if is_windows else "lib/quern"}
    top = PurePosixPath(f"quern-{version}-{platform}")
    tree: Tree = {}
    for placement in placements:
        folder, file = placement.split("=", 1)
        name = Path(file).name.removesuffix(".in")
        tree[top / folder / name] = installed(Path(file), strip, blanks)

    if is_windows:
        functions = re.findall(r"^QUERN_API [^(;]*(quern_\w+)\(", header, re.MULTILINE)
        tree[top / "lib/quern.lib"] = import_library("quern.dll", functions)
        write_zip(Path(output), tree)
    else:
        write_tar(Path(output), tree, links={top / "lib/libquern.so": "libquern.so.1"})


if __name__ == "__main__":
    main(*sys.argv[1:])
