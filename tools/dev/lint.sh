# shellcheck shell=bash
# ./dev format and ./dev lint: which tool looks at which file.

readonly CLANG_FILES='\.(c|cc|cl|h|hpp)$'
readonly CLANG_SOURCES='\.(c|cc)$'
readonly CLANG_TESTS='_test\.cc$|/tests/|/test_[^/]*$'
readonly BAZEL_FILES='(^|/)(BUILD|WORKSPACE)$|\.(bzl|bazel|BUILD)$'
readonly PYTHON_FILES='\.pyi?$'
readonly PYTHON_TESTS='(_test|/test_[^/]*|/conftest)\.py$'
readonly SHELL_FILES='\.sh$|^dev$|^\.ci/run$'

# What Bazel 7 has built in, later versions load from repositories that Debian lacks.
readonly BUILDIFIER=(buildifier '-warnings=-native-cc-common,-native-cc-info,-native-cc-toolchain,-native-sh-test')

need_linters() {
  need_conda buildifier "$CONDA_BUILDIFIER"
  need_debian "${DEBIAN_LINT[@]}"
  need_python lint "${PYPI_LINT[@]}"
  PATH=$DEV_CACHE/buildifier/bin:$DEV_CACHE/python-lint/bin:$PATH
}

# Sets FILES to the files at or under the given paths, or to all, leaving out what git ignores.
list_files() {
  local path paths=()
  for path; do
    path=$(from_caller "$path")
    [[ -e $path ]] || die "no such file: $path"
    paths+=("$path")
  done
  FILES=$(git ls-files --cached --others --exclude-standard -- "${paths[@]}" |
    grep -vxFf <(git ls-files --deleted)) || die "git lists no files here, so there is none to check"
}

# each PATTERN COMMAND...: runs the command on those FILES that match, if there are any.
each() {
  { grep -E "$1" <<<"$FILES" || true; } | xargs --no-run-if-empty --delimiter='\n' "${@:2}"
}

# Prints each line of the library and the plugins that goes to the system past base/os. The headers
# of the standard library that know the system count, and those of vector intrinsics do not.
check_system_use() {
  local headers='#include <(.*\.h|cfenv|csignal|cstdio|filesystem|fstream|iostream)>'
  local portable='<(CL/.*|asmjit/.*|xbyak/.*|arm_neon\.h|xxhash\.h|[a-z]*intrin\.h)>'
  local checked
  checked=$(grep -E '^(base|plugins|runtime)/' <<<"$FILES" | grep -vE "^base/os/|$CLANG_TESTS" || true)
  ! { FILES=$checked each "$CLANG_FILES" grep -HnE "$headers|getenv\(|_mm_[gs]etcsr" || true; } |
    grep -vE "$portable"
}

dev_format() {
  need_linters
  list_files "$@"
  each "$CLANG_FILES" clang-format-22 -i
  each "$BAZEL_FILES" "${BUILDIFIER[@]}" -lint=fix
  each "$PYTHON_FILES" ruff check --quiet --fix-only --select=I
  each "$PYTHON_FILES" ruff format --quiet
}

dev_lint() {
  need_linters
  list_files "$@"
  local platform
  for platform in "${!CONDA_GCC[@]}"; do need_gcc "$platform"; done
  if (($# == 0)) || [[ ! -e bazel-bin/tools/dev/test_headers.h ]]; then
    # clang-tidy reads Abseil's headers and the generated ones.
    need_build
    build --output_groups=compilation_prerequisites_INTERNAL_ //...
  fi

  local failed=()
  each "$CLANG_FILES" clang-format-22 --dry-run --Werror || failed+=(clang-format)
  check_system_use || failed+=("use of the system outside base/os")
  each "$BAZEL_FILES" "${BUILDIFIER[@]}" -mode=check -lint=warn || failed+=(buildifier)
  each "$SHELL_FILES" shellcheck --external-sources || failed+=(shellcheck)
  each "$PYTHON_FILES" ruff format --quiet --diff || failed+=("ruff format")
  each "$PYTHON_FILES" ruff check --quiet || failed+=("ruff check")
  FILES=$(grep -vE "$PYTHON_TESTS" <<<"$FILES") each "$PYTHON_FILES" mypy || failed+=(mypy)
  each "$CLANG_SOURCES" --max-args=1 --max-procs="$(nproc)" \
    tools/dev/tidy.sh "$DEV_CACHE/tidy" "$GCC" ||
    failed+=(clang-tidy)
  ((${#failed[@]} == 0)) || die "failed: ${failed[*]} (./dev format mends layout)"
  say "lint is clean"
}
