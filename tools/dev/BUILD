load(":cc.bzl", "COMPACT", "UNOPTIMISED")
load(":precompiled.bzl", "precompiled_header")

package(default_visibility = ["//:__subpackages__"])

config_setting(
    name = "clang",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "clang"},
)

COMMON_HEADERS = [
    "algorithm",
    "array",
    "atomic",
    "bit",
    "cmath",
    "cstring",
    "functional",
    "limits",
    "map",
    "memory",
    "mutex",
    "numeric",
    "optional",
    "set",
    "span",
    "string",
    "unordered_map",
    "variant",
    "vector",
    "absl/functional/function_ref.h",
    "absl/status/statusor.h",
    "absl/strings/str_cat.h",
    "absl/strings/str_join.h",
]

ABSEIL = [
    "@com_google_absl//absl/functional:function_ref",
    "@com_google_absl//absl/status:statusor",
    "@com_google_absl//absl/strings",
]

precompiled_header(
    name = "common_headers",
    headers = COMMON_HEADERS,
    deps = ABSEIL,
)

precompiled_header(
    name = "compact_headers",
    copts = COMPACT,
    headers = COMMON_HEADERS,
    deps = ABSEIL,
)

precompiled_header(
    name = "test_headers",
    testonly = True,
    copts = UNOPTIMISED,
    headers = COMMON_HEADERS + ["gtest/gtest.h"],
    deps = ABSEIL + ["//third_party:gtest"],
)
