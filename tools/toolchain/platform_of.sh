# shellcheck shell=bash
# platform_of FILE: prints the port that a program was built for, by its header. For a script or a
# program of another kind, it prints nothing. It needs no PATH.
platform_of() {
  local header
  header=$(command -p od --address-radix=n --format=x1 --width=20 --read-bytes=20 "$1")
  case $header in
    " 7f 45 4c 46 "*" b7 00") echo linux-aarch64 ;; # ELF, and then its machine.
    " 4d 5a "*) echo windows-x86_64 ;;              # MZ
  esac
}
