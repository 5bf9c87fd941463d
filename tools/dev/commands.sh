# shellcheck shell=bash
# ./dev run, test, install, package, bench and bazel.

readonly PLUGINS=(cpu_jit opencl clvk)

CONFIG=() # Bazel's flags for PLATFORM.

build_for() {
  PLATFORM=$1
  [[ $PLATFORM == "$NATIVE" ]] || CONFIG=(--config="$PLATFORM")
}

build() { bazel build --show_result=0 "${CONFIG[@]}" "$@" >&2; }

# in_caller COMMAND...: becomes the command, in the folder that the user's paths start from.
in_caller() {
  cd "$CALLER" || exit
  exec "$@"
}

dev_run() {
  local plugin program=//tools:quern targets=() images=()
  (($#)) || program=//examples/demo:demo
  need_build
  for plugin in "${PLUGINS[@]}"; do
    targets+=("//plugins/$plugin:libquern_$plugin.so")
    export QUERN_PLUGIN_PATH=$PWD/bazel-bin/plugins/$plugin${QUERN_PLUGIN_PATH:+:$QUERN_PLUGIN_PATH}
  done
  build "$program" "${targets[@]}"

  (($# == 0)) || in_caller "$PWD/bazel-bin/tools/quern" run "$@"
  if build @fashion_mnist//:test_set; then images=(--images bazel-bin/external/fashion_mnist); fi
  exec bazel-bin/examples/demo/demo "${images[@]}" examples/demo/{float,one_bit}.onnx
}

dev_test() {
  need_tests
  local argument events status=0 targets=(//...)
  for argument; do
    [[ $argument == -* ]] || targets=()
    [[ ! $argument =~ ^--config=(asan|tsan|fuzz)$ ]] || need_debian "${DEBIAN_SANITIZERS[@]}"
  done
  # An emulator would take hours over them all.
  if ((${#CONFIG[@]} && ${#targets[@]})); then targets+=(--build_tests_only --test_tag_filters=ports); fi
  events=$(mktemp)
  bazel test --keep_going --build_event_json_file="$events" "${CONFIG[@]}" "${targets[@]}" "$@" ||
    status=$?
  "$DEV_CACHE/python/bin/python" tools/dev/count_tests.py "$events" "$status"
  rm "$events"
  return "$status"
}

# build_archive NAME: builds one of tools/package's archives, and sets ARCHIVE to its path.
build_archive() {
  need_build
  build "//tools/package:$1"
  ARCHIVE=bazel-bin/tools/package/$1-$PLATFORM.tar.gz
  [[ $PLATFORM != windows-* ]] || ARCHIVE=${ARCHIVE%.tar.gz}.zip
}

# unpack FOLDER: puts ARCHIVE's one top folder there.
unpack() {
  "$DEV_CACHE/python/bin/python" -c 'import shutil, sys; shutil.unpack_archive(*sys.argv[1:])' \
    "$ARCHIVE" "$1"
}

# install_tree NAME PREFIX: the folders of PREFIX, and links to folders, stay as they are.
install_tree() {
  local scratch
  build_archive "$1"
  scratch=$(mktemp --directory)
  unpack "$scratch"
  mkdir -p "$2"
  tar --create --directory "$scratch"/* . |
    tar --extract --directory="$2" --no-same-owner --no-overwrite-dir --keep-directory-symlink --touch
  rm -r "$scratch"
}

dev_install() {
  local archive=quern prefix
  if [[ ${1-} == --runtime-only ]]; then
    archive=runtime
    shift
  fi
  [[ $# == 1 && $1 != -* ]] || usage_error
  prefix=$(from_caller "$1")
  install_tree "$archive" "$prefix"
  say "installed in $prefix"
}

dev_package() {
  [[ $# == 1 && $1 != -* ]] || usage_error
  local folder scratch tree release wheel tools=$DEV_CACHE/python-package/bin
  folder=$(from_caller "$1")
  need_python package "${PYPI_PACKAGE[@]}"
  build_archive quern
  [[ -d $ONNXRUNTIME_HEADERS ]] || die "a release must hold the provider for ONNX Runtime"
  scratch=$(mktemp --directory)
  unpack "$scratch"
  tree=$(echo "$scratch"/*)
  release=$folder/${tree##*/}${ARCHIVE##*"$PLATFORM"}
  QUERN_PREFIX=$tree "$tools/hatchling" build --target=wheel --directory="$scratch/wheel" >&2
  wheel=$(echo "$scratch"/wheel/*)
  if [[ $PLATFORM == linux-* ]]; then
    "$tools/auditwheel" show --json "$wheel" | grep '"overall_tag": "manylinux_2_17_' >/dev/null ||
      die "auditwheel finds that $wheel needs more of a system than its name says"
  fi
  install -D --mode=644 "$ARCHIVE" "$release"
  install --mode=644 "$wheel" "$folder"
  rm -r "$scratch"
  printf '%s\n' "$release" "$folder/${wheel##*/}"
}

# bench_inner_loops [PROCESSOR]: QEMU and LLVM must both know it by that name.
bench_inner_loops() {
  local processor=${1:-neoverse-n1} kernels=bazel-out/inner-loops
  build_for linux-aarch64
  need_build
  need_conda qemu "$CONDA_QEMU"
  need_debian "${DEBIAN_BENCH_INNER_LOOPS[@]}"
  build //plugins/cpu_jit/tests:products_bench
  rm -rf "$kernels"
  mkdir "$kernels"
  QUERN_DEV_CACHE=$DEV_CACHE QUERN_GCC=$GCC QEMU_CPU=$processor \
    tools/toolchain/qemu.sh bazel-bin/plugins/cpu_jit/tests/products_bench "$kernels" >/dev/null
  "$DEV_CACHE/python/bin/python" plugins/cpu_jit/tests/inner_loops.py --cpu "$processor" "$kernels"
}

dev_bench() {
  if [[ ${1-} == inner-loops ]]; then
    bench_inner_loops "${@:2}"
    return
  fi
  if [[ ${1-} == products ]]; then
    need_build
    build //plugins/cpu_jit/tests:products_bench
    bazel-bin/plugins/cpu_jit/tests/products_bench
    return
  fi
  local python=bench requirements=("${PYPI_BENCH[@]}")
  if [[ ${1-} =~ ^(pretrained|shapes|quantised|gpu)$ ]]; then
    python=torch requirements=("${PYPI_TORCH[@]}")
  elif [[ ${1-} == clients ]]; then
    python=clients requirements=("${PYPI_CLIENTS[@]}")
  fi
  [[ ${1-} != gpu ]] || need_debian "${DEBIAN_BENCH_GPU[@]}"
  [[ ${1-} != quantised ]] || need_debian "${DEBIAN_BENCH_QUANTISED[@]}"
  need_python "$python" "${requirements[@]}"
  if [[ ${1-} == arm ]]; then
    build_for linux-aarch64
    need_emulator
    export QUERN_DEV_CACHE=$DEV_CACHE QUERN_PORT_PYTHON=$PWD/tools/toolchain/qemu_python.sh
  fi
  if [[ ${1-} == windows && " $* " != *" --help "* ]]; then
    need_wine
    export QUERN_DEV_CACHE=$DEV_CACHE
    (build_for windows-x86_64 && install_tree runtime "$DEV_CACHE/bench-windows")
  fi
  if [[ -z ${QUERN_PREFIX-} && " $* " != *" --help "* ]]; then
    export QUERN_PREFIX=$PWD/bazel-out/bench-$PLATFORM
    install_tree runtime "$QUERN_PREFIX"
  fi
  export PYTHONPATH=$PWD:$PWD/python
  in_caller "$DEV_CACHE/python-$python/bin/python" -m testing.bench "$@"
}

dev_bazel() {
  need_build
  bazel "$@"
}
