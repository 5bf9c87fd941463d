#!/bin/bash
# qemu.sh [-0 NAME] PROGRAM [ARGUMENT...]: runs a program for AArch64, against the sysroot that it
# was built with, and any other as it is. QEMU_CPU names the processor, and is "max" by default.
set -euo pipefail
name=$1
if [[ $1 == -0 ]]; then
  name=$2
  shift 2
fi
readonly ELF_AARCH64=183
machine=$(command -p od --address-radix=n --format=u2 --skip-bytes=18 --read-bytes=2 "$1")
[[ $HOSTTYPE != aarch64 && $machine -eq $ELF_AARCH64 ]] || exec -a "$name" "$@"

export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-$QUERN_GCC-linux-aarch64/aarch64-conda-linux-gnu/sysroot}
# Each program that this one starts comes back here, with -0.
QEMU_EXECVE=$(command -p realpath "$0") exec "$QUERN_DEV_CACHE/qemu/bin/qemu-execve-aarch64" -0 "$name" "$@"
