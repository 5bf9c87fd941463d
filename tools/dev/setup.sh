# shellcheck shell=bash
# Installs what a command needs, once. Each function returns quickly when its work is done.
# All that building needs goes to one folder, which every clone shares. Only tests, linters and
# benchmarks install Debian's packages, and so need root.

source third_party/packages.sh

readonly DEV_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/quern-dev
readonly GCC=$DEV_CACHE/gcc-$GCC_VERSION
readonly NATIVE=linux-$HOSTTYPE
PLATFORM=$NATIVE # What is built for.
readonly ONNXRUNTIME_HEADERS=${QUERN_ONNXRUNTIME_HEADERS:-$DEV_CACHE/onnxruntime-cpp/include/onnxruntime/core/session}

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

apt_get() {
  local sudo=()
  if ((EUID != 0)); then
    type -P sudo >/dev/null || die "as root, run: apt-get $*"
    sudo=(sudo)
  fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null
}

# need_debian PACKAGE...
need_debian() {
  type -P apt-get >/dev/null || die "this is not Debian; install the equivalents of: $*"
  local installed package missing=()
  installed=$(dpkg-query --show --showformat='${Package} ${db:Status-Status}\n')
  for package; do
    grep -qxF "$package installed" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "installing from Debian: ${missing[*]}"
  # An unreachable source of somebody else's packages is no reason to stop.
  (apt_get update) || true
  apt_get install --yes --no-install-recommends "${missing[@]}"
}

# holds FOLDER REQUIREMENT...: whether an installation of just those has finished there.
holds() { [[ -f $1/requirements && $(<"$1/requirements") == "${*:2}" ]]; }

# need_conda NAME ARGUMENT...: installs in $DEV_CACHE/NAME what conda.py's arguments say.
need_conda() {
  local prefix=$DEV_CACHE/$1
  shift
  holds "$prefix" "$@" && return
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    die "python3 must be Python 3.10 or later"
  say "installing from conda-forge into $prefix: $*"
  rm -rf "$prefix"
  python3 tools/dev/conda.py --cache="$DEV_CACHE/conda" --prefix="$prefix" "$@" &&
    echo "$*" >"$prefix/requirements"
}

# The Python of the build's own scripts, and of each virtual environment.
need_interpreter() { need_conda python "$CONDA_PYTHON" pip; }

# pip_install ENVIRONMENT ARGUMENT...
pip_install() {
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
    --no-cache-dir --no-compile "${@:2}" >&2
}

# need_python NAME REQUIREMENT...: makes the virtual environment $DEV_CACHE/python-NAME.
need_python() {
  local venv=$DEV_CACHE/python-$1
  shift
  holds "$venv" "$@" && return
  need_interpreter
  say "installing from PyPI into $venv: $*"
  "$DEV_CACHE/python/bin/python" -m venv --clear "$venv"
  pip_install "$venv" "$@"
  echo "$*" >"$venv/requirements"
}

# Runs $BAZEL, or else conda-forge's Bazel. That package's own launcher splits quoted arguments.
# Its helper programs find their libraries by a relative path, so the output root lies inside it.
bazel() {
  local env=$DEV_CACHE/bazel
  if [[ -n ${BAZEL-} ]]; then
    command "$BAZEL" "$@"
  else
    need_conda bazel "$CONDA_BAZEL"
    JAVA_HOME=$env/lib/jvm "$env/bin/bazel-real" --output_user_root="$env/share/bazel" "$@"
  fi
}

# need_gcc PLATFORM
need_gcc() {
  local packages
  read -ra packages <<<"${CONDA_GCC[$1]-}"
  ((${#packages[@]})) || die "quern is built for ${!CONDA_GCC[*]}, and not for $1"
  need_conda "${GCC##*/}-$1" "${packages[@]}"
  # All that this file adds to GCC's own rules is an RPATH into the compiler's folder.
  rm -f "$GCC-$1"/lib/gcc/*/*/specs
}

# Tells Bazel where things lie on this machine.
write_bazelrc() {
  local node_tests variable driver
  {
    echo "# Written by ./dev. Settings of your own go in .bazelrc.user."
    echo "build --disk_cache=\"$DEV_CACHE/disk_cache\""
    echo "common --repo_env=QUERN_GCC=\"$GCC\""
    echo "build --extra_toolchains=@gcc_toolchains//:all"
    echo "build --action_env=PATH=\"$DEV_CACHE/python/bin:/usr/bin:/bin\""
    echo "build --test_env=QUERN_DEV_CACHE=\"$DEV_CACHE\" --test_env=QUERN_GCC=\"$GCC\""
    if [[ -d ../shared ]]; then
      echo "build --test_env=QUERN_TEST_DATA=\"$(realpath ../shared)\""
    fi
    if node_tests=$(compgen -G "$DEV_CACHE/python-test/lib/python3.11/*/onnx/backend/test/data/node"); then
      echo "build --test_env=QUERN_ONNX_NODE_TESTS=\"$node_tests\""
      echo "build --test_env=QUERN_TEST_PYTHON=\"$DEV_CACHE/python-test/bin/python\""
    fi
    if [[ -d $ONNXRUNTIME_HEADERS ]]; then
      echo "common --repo_env=QUERN_ONNXRUNTIME_HEADERS=\"$ONNXRUNTIME_HEADERS\""
    fi
    for variable in "${!CONDA_DRIVERS[@]}"; do
      driver=$DEV_CACHE/${CONDA_DRIVERS[$variable]%=*}
      [[ ! -d $driver ]] || echo "build --test_env=$variable=\"$driver\""
    done
  } >.bazelrc.dev
}

# All but the execution provider can be built without them, so a failure is only reported.
want_onnxruntime_headers() {
  [[ -n ${QUERN_ONNXRUNTIME_HEADERS-} ]] ||
    (need_conda onnxruntime-cpp --no-deps "$CONDA_ONNXRUNTIME") || true
  [[ -d $ONNXRUNTIME_HEADERS ]] ||
    say "leaving out the provider for ONNX Runtime, whose headers are missing; see docs/onnxruntime.md"
}

need_build() {
  need_interpreter
  need_gcc "$PLATFORM"
  want_onnxruntime_headers
  write_bazelrc
}

need_wine() {
  need_debian "${DEBIAN_WINE[@]}"
  [[ ! -d $DEV_CACHE/wine ]] || return 0
  say "making a Windows for Wine in $DEV_CACHE/wine"
  QUERN_DEV_CACHE=$DEV_CACHE tools/toolchain/wine.sh winecfg -v win10
}

# Installs $DEV_CACHE/python-PLATFORM, with packages whose wheels are for that platform.
need_port_python() {
  local packages site tags
  read -ra packages <<<"${CONDA_PORT_PYTHON[$PLATFORM]}"
  need_conda "python-$PLATFORM" "${packages[@]}"
  case $PLATFORM in
    linux-aarch64) site=lib/python3.11 tags=(--platform=manylinux{_2_28,2014}_aarch64) ;;
    windows-x86_64) site=Lib tags=(--platform=win_amd64) ;;
  esac
  site=$DEV_CACHE/python-$PLATFORM/$site/site-packages
  holds "$site" "${PYPI_PORT_TEST[@]}" && return
  need_interpreter
  say "installing from PyPI into $site: ${PYPI_PORT_TEST[*]}"
  pip_install "$DEV_CACHE/python" --target="$site" --upgrade --only-binary=:all: "${tags[@]}" \
    "${PYPI_PORT_TEST[@]}"
  echo "${PYPI_PORT_TEST[*]}" >"$site/requirements"
}

# What runs the programs of PLATFORM, and its Python, on this machine.
need_emulator() {
  case $PLATFORM in
    linux-aarch64) need_conda qemu "$CONDA_QEMU" ;;
    windows-x86_64) need_wine ;;
  esac
  need_port_python
}

need_tests() {
  local driver
  need_python test "${PYPI_TEST[@]}"
  if [[ $PLATFORM != "$NATIVE" ]]; then
    need_emulator
  else
    need_debian "${DEBIAN_TEST[@]}"
  fi
  if [[ $PLATFORM == linux-x86_64 ]]; then
    for driver in "${CONDA_DRIVERS[@]}"; do need_conda "${driver%=*}" "$driver"; done
  fi
  need_build
}
