"""Installs conda-forge's packages in a folder, on a machine that has only Python itself.

The work is done by py-rattler, the conda project's library. Its wheel is unpacked by hand, since
a bare Python has no pip.
"""

import argparse
import asyncio
import hashlib
import io
import os
import platform
import sys
import tempfile
import urllib.request
import zipfile
from pathlib import Path

RATTLER_VERSION = "0.30.0"
# For each processor: the wheel's folder on PyPI, its platform tag, and its SHA-256.
RATTLER_WHEELS = {
    "x86_64": (
        "f4/19/91e7f1bc8a3714efa901f45b1abec19eac22bdf1a6ec5fe7fb900703d81a",
        "manylinux2014_x86_64.manylinux_2_17_x86_64",
        "01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d",
    ),
    "aarch64": (
        "f5/46/a47309361aa1e854ae7e9989f9c97b02899e5a4fa914298790ad0b81fcce",
        "manylinux_2_28_aarch64",
        "30b3a85d4b722cf4337834ccc6d614484de10ae95cb84e00582531f09147ed0a",
    ),
}


def unpack_rattler(folder: Path) -> None:
    place, tag, sha256 = RATTLER_WHEELS[platform.machine()]
    name = f"py_rattler-{RATTLER_VERSION}-cp310-abi3-{tag}.whl"
    url = f"https://files.pythonhosted.org/packages/{place}/{name}"
    with urllib.request.urlopen(url, timeout=180) as response:
        wheel = response.read()
    if hashlib.sha256(wheel).hexdigest() != sha256:
        sys.exit(f"{url} does not have the SHA-256 {sha256}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    unpacked = Path(tempfile.mkdtemp(dir=folder.parent))
    zipfile.ZipFile(io.BytesIO(wheel)).extractall(unpacked)
    unpacked.rename(folder)


async def install(arguments: argparse.Namespace) -> None:
    import rattler

    target = rattler.Platform(arguments.platform or str(rattler.Platform.current()))
    # Another platform's packages run under an emulator, with this much of a system.
    versions = {"__win": "10"} if target.is_windows else {"__unix": "0", "__glibc": "2.28"}
    emulated = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in versions.items()
    ]
    specs = [rattler.MatchSpec(spec, strict=False) for spec in arguments.specs]
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=arguments.cache / "repodata"),
        platforms=[target, "noarch"],
        virtual_packages=emulated if arguments.platform else rattler.VirtualPackage.detect(),
    )
    if arguments.no_deps:
        records = [record for record in records if any(spec.matches(record) for spec in specs)]
    await rattler.install(
        records,
        arguments.prefix,
        cache_dir=arguments.cache / "packages",
        platform=target,
        show_progress=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--prefix", type=Path, required=True)
    parser.add_argument("--platform", help="in conda's words, if it is not this machine's")
    parser.add_argument("--no-deps", action="store_true")
    parser.add_argument("specs", nargs="+")
    arguments = parser.parse_args()

    library = arguments.cache / f"rattler-{RATTLER_VERSION}"
    if not library.exists():
        unpack_rattler(library)
    sys.path.insert(0, str(library))
    asyncio.run(install(arguments))
    os._exit(0)  # py-rattler's threads sometimes crash an interpreter that is shutting down.


if __name__ == "__main__":
    main()
