#!/bin/bash
# wine.sh PROGRAM [ARGUMENT...]: runs a program for Windows. A script is run as it is.
set -euo pipefail
export WINEPREFIX=${QUERN_DEV_CACHE:?is not set; ./dev test --for windows-x86_64 sets it up}/wine
export WINEDEBUG=-all LC_ALL=C.UTF-8
[[ ! -f $1 || $(head --bytes=2 "$1") != '#!' ]] || exec "$@"
exec wine "$@"
