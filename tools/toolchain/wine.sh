#!/bin/bash
# wine.sh PROGRAM [ARGUMENT...]: runs a program for Windows, or one of Wine's own, and any other as
# it is.
set -euo pipefail
script=$(realpath "$0")
# shellcheck source=tools/toolchain/platform_of.sh
source "${script%/*}/platform_of.sh"
if [[ -f $1 ]]; then
  [[ $(platform_of "$1") == windows-x86_64 ]] || exec "$@"
  set -- "$(realpath "$1")" "${@:2}" # Its DLLs lie beside the file, and not beside Bazel's links.
fi
export WINEPREFIX=${QUERN_DEV_CACHE:?is not set; ./dev test --for windows-x86_64 sets it up}/wine
if [[ -n ${TEST_TMPDIR-} ]]; then
  # Wine has a server for each prefix, and Bazel ends it with the test that started it.
  if mkdir "$TEST_TMPDIR/wine" 2>/dev/null; then
    cp --archive "$WINEPREFIX"/{*.reg,.update-timestamp,dosdevices} "$TEST_TMPDIR/wine"
    ln --symbolic "$WINEPREFIX/drive_c" "$TEST_TMPDIR/wine"
  fi
  WINEPREFIX=$TEST_TMPDIR/wine
fi
export TMPDIR=$WINEPREFIX # Debian's Wine makes a folder there for each prefix, and never removes it.
export WINEDEBUG=${WINEDEBUG:--all} LC_ALL=C.UTF-8
# Python comes with Microsoft's C library, and NumPy needs functions that Wine's lacks.
export WINEDLLOVERRIDES=ucrtbase=n,b
# GoogleTest takes a path without a drive to start from the current folder.
[[ -z ${XML_OUTPUT_FILE-} ]] || XML_OUTPUT_FILE=Z:$XML_OUTPUT_FILE
exec wine "$@"
