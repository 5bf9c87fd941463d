#!/bin/bash
# qemu_python.sh [ARGUMENT...]: runs Python for AArch64, which takes this script for itself. So its
# virtual environments link to something that this machine's shell and kernel can start.
set -euo pipefail
prefix=$QUERN_DEV_CACHE/python-linux-aarch64
# NumPy's wheel needs a later glibc than quern.
export QEMU_LD_PREFIX=$prefix/aarch64-conda-linux-gnu/sysroot
script=$(command -p realpath "$0")
exec "${script%/*}/qemu.sh" -0 "$0" "$prefix/bin/python3.11" "$@"
