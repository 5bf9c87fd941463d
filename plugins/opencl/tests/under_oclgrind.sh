#!/bin/bash
# under_oclgrind.sh PROGRAM [ARGS]: runs a program with Oclgrind as its only OpenCL driver, and fails
# if that finds a race, a stray access or a wrong call. Oclgrind itself only reports them.
set -euo pipefail
folder=$(mktemp --directory)
trap 'rm -r "$folder"' EXIT
echo /usr/lib/oclgrind/liboclgrind-rt-icd.so >"$folder/oclgrind.icd"

# Each context would start a log file afresh, so the findings are taken from standard error.
status=0
OCL_ICD_VENDORS=$folder OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_MAX_ERRORS=10 \
  "$@" 2>"$folder/findings" || status=$?
sed --in-place --regexp-extended '/^[0-9]+ warnings? generated/d' "$folder/findings"
cat "$folder/findings" >&2
[[ $status == 0 && ! -s $folder/findings ]]
