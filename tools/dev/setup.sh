# shellcheck shell=bash
# Installs what a command needs, once. Each function returns quickly when its work is done.
# Debian's packages go to the system; all else goes to one folder that every clone shares.

source third_party/packages.sh

readonly DEV_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/quern-dev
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

conda_program() { type -P micromamba || type -P mamba || type -P conda; }

# need_conda NAME=VERSION[=BUILD] [FLAG...]: installs it in $DEV_CACHE/NAME.
need_conda() {
  local name version conda
  IFS='=' read -r name version _ <<<"$1"
  compgen -G "$DEV_CACHE/$name/conda-meta/$name-$version-*.json" >/dev/null && return
  conda=$(conda_program) || die "$name $version is needed: install micromamba, mamba or conda"
  say "installing from conda-forge into $DEV_CACHE/$name: $1"
  rm -rf "${DEV_CACHE:?}/$name"
  "$conda" create --yes --quiet --prefix "$DEV_CACHE/$name" \
    --override-channels --channel conda-forge "$@" >&2
}

# need_python NAME REQUIREMENT...: makes the virtual environment $DEV_CACHE/python-NAME.
need_python() {
  local venv=$DEV_CACHE/python-$1
  shift
  [[ -f $venv/requirements && $(<"$venv/requirements") == "$*" ]] && return
  need_debian "${DEBIAN_PYTHON[@]}"
  say "installing from PyPI into $venv: $*"
  /usr/bin/python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@" >&2
  echo "$*" >"$venv/requirements"
}

# Installs conda-forge's Bazel, and links it into PATH unless another Bazel is there.
install_bazel() {
  need_conda "$CONDA_BAZEL"
  local env=$DEV_CACHE/bazel folder=/usr/local/bin
  BAZEL=$env/bin/quern-bazel
  # The package's own launcher splits quoted arguments. Its helper programs find their libraries
  # by a relative path, so the output root has to lie inside the environment.
  cat >"$BAZEL" <<EOF
#!/bin/bash
export JAVA_HOME=${env@Q}/lib/jvm
exec ${env@Q}/bin/bazel-real --output_user_root=${env@Q}/share/bazel "\$@"
EOF
  chmod +x "$BAZEL"

  [[ -w $folder ]] || folder=$HOME/.local/bin
  if ! type -P bazel >/dev/null && [[ ! -e $folder/bazel ]]; then
    say "linking $folder/bazel"
    mkdir -p "$folder"
    ln -sf "$BAZEL" "$folder/bazel"
  fi
  [[ $(type -P bazel) -ef $BAZEL ]] || say "Bazel 7 is $BAZEL"
}

# Tells Bazel where things lie on this machine, so that plain `bazel` finds them too.
write_bazelrc() {
  local node_tests variable driver
  {
    echo "# Written by ./dev. Settings of your own go in .bazelrc.user."
    echo "build --disk_cache=\"$DEV_CACHE/disk_cache\""
    if [[ -d ../shared ]]; then
      echo "build --test_env=QUERN_TEST_DATA=\"$(realpath ../shared)\""
    fi
    if node_tests=$(compgen -G "$DEV_CACHE/python-test/lib/*/*/onnx/backend/test/data/node"); then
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

# Sets BAZEL, unless the caller has. Comes first, since it alone may be beyond ./dev to install.
need_bazel() {
  [[ -z ${BAZEL-} ]] || return 0
  if [[ $(bazel --version 2>/dev/null) == "bazel 7."* ]]; then
    BAZEL=bazel
  elif conda_program >/dev/null || [[ -d $DEV_CACHE/bazel ]]; then
    install_bazel
  else
    die "install Bazel 7, or micromamba, mamba or conda so that ./dev can install it"
  fi
}

# All but the execution provider can be built without them, so a failure is only reported.
want_onnxruntime_headers() {
  [[ -n ${QUERN_ONNXRUNTIME_HEADERS-} ]] || (need_conda "$CONDA_ONNXRUNTIME" --no-deps) || true
  [[ -d $ONNXRUNTIME_HEADERS ]] ||
    say "leaving out the provider for ONNX Runtime, whose headers are missing; see docs/onnxruntime.md"
}

# need_build [PACKAGE...]: all that building takes, and these Debian packages besides.
need_build() {
  need_bazel
  need_debian "${DEBIAN_BUILD[@]}" "$@"
  # Abseil's source is found through apt's lists, which container images leave out.
  [[ -n $(apt-get indextargets "Created-By: Packages") ]] || apt_get update
  want_onnxruntime_headers
  write_bazelrc
}

# Without conda, the tests on these drivers are skipped.
need_drivers() {
  conda_program >/dev/null || return 0
  local driver
  for driver in "${CONDA_DRIVERS[@]}"; do need_conda "$driver"; done
}

need_tests() {
  need_bazel
  need_python test "${PYPI_TEST[@]}"
  need_build "${DEBIAN_TEST[@]}"
}
