#!/bin/bash
# qemu_python.sh [ARGUMENT...]: runs Python for AArch64. NumPy's wheel needs a later glibc than quern.
set -euo pipefail
prefix=$QUERN_DEV_CACHE/python-linux-aarch64
export QEMU_LD_PREFIX=$prefix/aarch64-conda-linux-gnu/sysroot
exec "$(dirname "$0")/qemu.sh" "$prefix/bin/python3.11" "$@"
