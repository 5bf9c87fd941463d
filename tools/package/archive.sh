#!/bin/bash
# archive.sh OUTPUT [FOLDER/ FILE...]...: lays the files out as an installed tree, and packs it.
# A file named NAME.in becomes NAME, with quern's version in place of @VERSION@.
set -euo pipefail
output=$1
shift

version=$(sed -n 's/^#define QUERN_VERSION "\(.*\)"/\1/p' api/quern/quern.h)
top=quern-${version:?}-linux-$(uname --machine)
stage=$(mktemp --directory)
trap 'rm -r "$stage"' EXIT

for argument; do
  case $argument in
    */)
      folder=$stage/$top/$argument
      mkdir -p "$folder"
      ;;
    *.in) sed "s/@VERSION@/$version/" "$argument" >"$folder/$(basename "$argument" .in)" ;;
    *)
      if cmp --quiet --bytes=4 "$argument" <(printf '\177ELF'); then
        install --strip --mode=755 "$argument" "$folder"
      else
        install --mode=644 "$argument" "$folder"
      fi
      ;;
  esac
done
ln -s libquern.so.1 "$stage/$top/lib/libquern.so"

tar --create --gzip --file="$output" --directory="$stage" \
  --sort=name --mtime=2000-01-01Z --owner=0 --group=0 --numeric-owner --mode=a+rX,go-w "$top"
