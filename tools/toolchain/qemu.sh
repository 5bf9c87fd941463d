#!/bin/bash
# qemu.sh [-0 NAME] PROGRAM [ARGUMENT...]: runs a program for AArch64, against the sysroot that it
# was built with, and any other as it is. QEMU_CPU names the processor, and is "max" by default.
set -euo pipefail
name=$1
if [[ $1 == -0 ]]; then
  name=$2
  shift 2
fi
script=$(command -p realpath "$0")
# shellcheck source=tools/toolchain/platform_of.sh
source "${script%/*}/platform_of.sh"
[[ $HOSTTYPE != aarch64 && $(platform_of "$1") == linux-aarch64 ]] || exec -a "$name" "$@"

export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-$QUERN_GCC-linux-aarch64/aarch64-conda-linux-gnu/sysroot}
# Each program that this one starts comes back here, with -0.
QEMU_EXECVE=$script exec "$QUERN_DEV_CACHE/qemu/bin/qemu-execve-aarch64" -0 "$name" "$@"
