#!/bin/bash
# surface.sh INCLUDE_FOLDER OUTPUT.xml: describes, for abidiff, all that the C headers declare.
#
# The library's own debug information would not do: it is full of C++, and lacks the tables that are
# passed as void*. So a stand-in is compiled, with one pointer for each function and type.
set -euo pipefail
headers=("$1"/quern/{quern,plugin,opencl}.h)
folder=$(mktemp --directory)
trap 'rm -r "$folder"' EXIT

{
  printf '#include <quern/%s>\n' "${headers[@]##*/}"
  sed --quiet --regexp-extended \
    -e 's/^QUERN_API [^(]*\b(quern_\w+)\(.*/__typeof__(\1)* function_\1;/p' \
    -e 's/^(typedef )?(struct|union|enum) (quern_\w+) \{.*/\2 \3* type_\3;/p' "${headers[@]}"
} | cc -xc - -I"$1" -DCL_TARGET_OPENCL_VERSION=300 -g -shared -fPIC -o "$folder/surface.so"
abidw --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --no-parameter-names \
  --out-file "$2" "$folder/surface.so"
