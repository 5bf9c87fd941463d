#!/bin/bash
# tidy.sh CACHE FILE: runs clang-tidy on one source file and the project's headers that it
# includes, unless that very text has passed before.
set -euo pipefail
cache=$1 file=$2

flags=(
  -I. -Iapi -isystem bazel-bin -isystem bazel-out/../../../external/com_google_absl
  -DCL_TARGET_OPENCL_VERSION=300 -DCL_USE_DEPRECATED_OPENCL_1_2_APIS
  -DXBYAK_NO_EXCEPTION -DXXH_INLINE_ALL
)
if [[ $file == *.c ]]; then flags+=(-xc -std=c99); else flags+=(-xc++ -std=c++20); fi

inputs=$(gcc "${flags[@]}" -MM -MT '' "$file" | tr -d ':\134')
key=$({
  clang-tidy-22 --version
  xargs sha256sum "$0" .clang-tidy <<<"$inputs"
} | sha256sum)
passed=$cache/${key%% *}
[[ -e $passed ]] && exit

if ! report=$(clang-tidy-22 --quiet "$file" -- "${flags[@]}" 2>&1); then
  echo "$report"
  exit 1
fi
mkdir -p "$cache"
touch "$passed"
