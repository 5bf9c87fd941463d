#!/bin/bash
# pytest_in_wheel.sh ARCHIVE wheel|tree TEST...: runs tests as a user's code, away from the checkout.
# The archive is unpacked and then moved to INSTALLED_TREE. With `wheel`, one is built from that
# tree and installed in a new virtual environment, where pytest runs.
# For a port, EMULATOR runs its programs, and the environment is made of the port's Python.
set -euo pipefail
python=${QUERN_TEST_PYTHON:?is not set; ./dev test sets it up}
archive=$1
mode=$2
shift 2

export HOME=$TEST_TMPDIR INSTALLED_TREE=$TEST_TMPDIR/moved EMULATOR=${EMULATOR:+$PWD/$EMULATOR}
export PYTHONPYCACHEPREFIX=$HOME/bytecode # The packages are read-only here, and Ray starts many Pythons.
mkdir "$HOME/source"
"$python" -c 'import shutil, sys; shutil.unpack_archive(*sys.argv[1:])' "$archive" "$HOME/unpacked"
mv "$HOME"/unpacked/* "$INSTALLED_TREE"
cp --recursive --dereference ./* "$HOME/source"
cd "$HOME/source"
pytest=(-m pytest --tb=short --junitxml="$XML_OUTPUT_FILE" --basetemp="$HOME/pytest" "$@")
[[ $mode == wheel ]] || exec "$python" "${pytest[@]}"

QUERN_PREFIX=$INSTALLED_TREE "$python" -m hatchling build --target=wheel --directory="$HOME/wheel"
case $EMULATOR in
  */wine.sh) python=$QUERN_DEV_CACHE/python-windows-x86_64/python.exe ;;
  */qemu.sh) python=${EMULATOR%/*}/qemu_python.sh ;;
esac
# Under Wine, Python cannot start with a file of Linux's as its output.
run() { if [[ -n $EMULATOR ]]; then "$EMULATOR" "$@" 2>&1 | cat; else "$@"; fi; }

# NumPy, pip, pytest and the like are borrowed, so that nothing is downloaded.
run "$python" - "$HOME/venv" <<'EOF'
import pathlib, sys, sysconfig, venv
venv.create(sys.argv[1], symlinks=sys.platform != "win32")
(packages,) = pathlib.Path(sys.argv[1]).glob("[Ll]ib/**/site-packages")
(packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
EOF
python=$HOME/venv/bin/python
[[ -e $python ]] || python=$HOME/venv/Scripts/python.exe
run "$python" -m pip install --quiet --no-index --no-deps "$HOME"/wheel/*
run "$python" "${pytest[@]}"
