#!/bin/bash
# tidy.sh CACHE FILE: runs clang-tidy on one source file and the project's headers that it
# includes, unless that very text has passed before.
set -euo pipefail
cache=$1 file=$2
mkdir -p "$cache"

external=$(realpath bazel-out/../../../external)
flags=(
  -I. -Iapi -isystem bazel-bin
  -isystem "$external/com_google_absl" -isystem "$external/onnxruntime_headers/include"
  -DCL_TARGET_OPENCL_VERSION=300 -DCL_USE_DEPRECATED_OPENCL_1_2_APIS
  -DXBYAK_NO_EXCEPTION -DXXH_INLINE_ALL
)
if [[ $file == *.c ]]; then flags+=(-std=c99); else flags+=(-std=c++20); fi

digest() { sha256sum | cut --delimiter=' ' --fields=1; }

# precompile HEADER: prints where its image is, making that if any package has changed since.
precompile() {
  local image
  image=$cache/$(realpath "$1" | cat - "$0" "$1" | digest).pch
  {
    flock 9
    [[ $image -nt /var/lib/dpkg/status ]] || clang-22 "${flags[@]}" -fpch-instantiate-templates \
      -Xclang -fno-pch-timestamp -xc++-header "$1" -o "$image"
  } 9>"$image.lock"
  echo "$image"
}

inputs=$(gcc "${flags[@]}" -MM -MT '' "$file" | tr -d ':\134')
passed=$cache/$(xargs sha256sum "$0" .clang-tidy <<<"$inputs" | digest)
[[ -e $passed ]] && exit

case $file in
  *_test.cc) flags+=(-include-pch "$(precompile bazel-bin/tools/dev/test_headers.h)") ;;
  *.cc) flags+=(-include-pch "$(precompile bazel-bin/tools/dev/common_headers.h)") ;;
esac
if ! report=$(clang-tidy-22 --quiet "$file" -- "${flags[@]}" 2>&1); then
  echo "$report"
  exit 1
fi
touch "$passed"
