#!/bin/bash
# tidy.sh CACHE GCC FILE: runs clang-tidy on one source file and the project's headers that it
# includes, unless that very text has passed before. GCC is the toolchains' folder, less its ending.
set -euo pipefail
cache=$1 file=$3
mkdir -p "$cache"

case $file in
  *windows*) platform=windows-x86_64 ;;
  *aarch64* | *arm64*) platform=linux-aarch64 ;;
  *) platform=linux-x86_64 ;;
esac
gcc=$(compgen -G "$2-$platform/bin/*-gcc")
if [[ $file == *.c ]]; then language=(-xc -std=c99); else language=(-xc++ -std=c++20); fi

external=$(realpath bazel-out/../../../external)
flags=(
  "${language[@]}" -I. -Iapi -isystem bazel-bin
  -DCL_TARGET_OPENCL_VERSION=300 -DCL_USE_DEPRECATED_OPENCL_1_2_APIS
  -DXBYAK_NO_EXCEPTION -DXXH_INLINE_ALL -DASMJIT_STATIC -DNOMINMAX -DWIN32_LEAN_AND_MEAN
)
for folder in "$external"/{com_google_absl,asmjit/src,gtest/src/*/*/include,*/include}; do
  flags+=(-isystem "$folder")
done
inputs=$("$gcc" "${flags[@]}" -MM -MT '' "$file" | tr -d ':\134')

# Clang reads the toolchain's C and C++ libraries, but has intrinsics of its own.
flags+=(--target="$("$gcc" -dumpmachine)" -nostdlibinc)
for folder in $("$gcc" "${language[@]}" -E -v - </dev/null 2>&1 | grep -E '^ /\S+$'); do
  case $folder in
    *c++*) flags+=(-isystem "$folder") ;;
    *sysroot*) flags+=(-idirafter "$folder") ;;
  esac
done

digest() { sha256sum | cut --delimiter=' ' --fields=1; }

# precompile HEADER: prints where its image is, making that if any package has changed since.
precompile() {
  local image
  image=$cache/$(echo "$gcc" "$external" | cat - "$0" "$1" | digest).pch
  {
    flock 9
    [[ $image -nt /var/lib/dpkg/status ]] || clang-22 "${flags[@]}" -fpch-instantiate-templates \
      -Xclang -fno-pch-timestamp -xc++-header "$1" -o "$image"
  } 9>"$image.lock"
  echo "$image"
}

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
