#!/bin/bash
# qemu.sh PROGRAM [ARGUMENT...]: runs a program for AArch64, against the sysroot that it was built
# with. QEMU_CPU names the processor, and is "max" by default. A script is run as it is.
set -euo pipefail
[[ $(uname --machine) != aarch64 && $(head --bytes=2 "$1") != '#!' ]] || exec "$@"
export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-$QUERN_GCC-linux-aarch64/aarch64-conda-linux-gnu/sysroot}
# This QEMU also runs the programs that the program starts.
export QEMU_EXECVE=$QUERN_DEV_CACHE/qemu/bin/qemu-execve-aarch64
exec "$QEMU_EXECVE" "$@"
