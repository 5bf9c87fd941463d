#!/bin/bash
# pytest_in_wheel.sh ARCHIVE TEST...: runs tests as a user's code, away from the checkout.
# The archive is unpacked and then moved to INSTALLED_TREE; a wheel is built from that tree, and
# installed in a new virtual environment, where pytest runs.
set -euo pipefail
python=${QUERN_TEST_PYTHON:?is not set; ./dev test sets it up}
archive=$1
shift

export HOME=$TEST_TMPDIR INSTALLED_TREE=$TEST_TMPDIR/moved
export PYTHONPYCACHEPREFIX=$HOME/bytecode # The packages are read-only here, and Ray starts many Pythons.
mkdir "$HOME/unpacked" "$HOME/source"
tar --extract --file="$archive" --directory="$HOME/unpacked" --strip-components=1
mv "$HOME/unpacked" "$INSTALLED_TREE"
cp --recursive --dereference ./* "$HOME/source"
cd "$HOME/source"

QUERN_PREFIX=$INSTALLED_TREE "$python" -m hatchling build --target=wheel --directory="$HOME/wheel"
"$python" -m venv --without-pip "$HOME/venv"
"$python" -m pip --python "$HOME/venv/bin/python" install --quiet --no-index --no-deps "$HOME"/wheel/*

# NumPy, pytest and the like are borrowed, so that nothing is downloaded.
site='import site; print(site.getsitepackages()[0])'
"$python" -c "$site" >"$("$HOME/venv/bin/python" -c "$site")/borrowed.pth"
exec "$HOME/venv/bin/python" -m pytest --junitxml="$XML_OUTPUT_FILE" "$@"
