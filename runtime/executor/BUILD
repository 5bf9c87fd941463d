load("//tools/dev:cc.bzl", "cc_library", "cc_test")

# The executor calls the compiler, and only the C API calls the executor.
package(default_visibility = ["//runtime/capi:__pkg__"])

cc_library(
    name = "tensor_ref",
    srcs = [
        "binding.cc",
        "tensor_ref.cc",
    ],
    hdrs = [
        "binding.h",
        "tensor_ref.h",
    ],
    deps = [
        "//base/ir:graph",
        "//runtime/compiler:layout",
        "//runtime/engine:device",
    ],
)

cc_library(
    name = "overlap",
    srcs = ["overlap.cc"],
    hdrs = ["overlap.h"],
    deps = ["//runtime/compiler:layout"],
)

cc_test(
    name = "overlap_test",
    size = "small",
    srcs = ["overlap_test.cc"],
    deps = [
        ":overlap",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "program",
    srcs = [
        "ports.cc",
        "program.cc",
    ],
    hdrs = [
        "ports.h",
        "program.h",
    ],
    deps = [
        "//runtime/compiler:stage_cache",
        "//runtime/engine",
    ],
)

cc_library(
    name = "random_state",
    srcs = ["random_state.cc"],
    hdrs = ["random_state.h"],
    deps = [
        "//base/ir:graph",
        "//base/os:process",
        "//runtime/compiler/lower",
    ],
)

cc_library(
    name = "runner",
    srcs = [
        "frame.cc",
        "frame_cache.cc",
        "host_operators.cc",
        "loop.cc",
        "queue.cc",
        "runner.cc",
        "scan.cc",
        "scratchpad.cc",
        "sequence.cc",
        "trips.cc",
    ],
    hdrs = [
        "frame.h",
        "frame_cache.h",
        "host_operators.h",
        "loop.h",
        "queue.h",
        "rows.h",
        "runner.h",
        "scan.h",
        "scratchpad.h",
        "sequence.h",
        "trips.h",
    ],
    deps = [
        ":random_state",
        ":tensor_ref",
        "//base:backend",
        "//base:scratchpad",
        "//runtime:cancellation",
        "//runtime/compiler:stage_cache",
        "//runtime/reference:refusal",
        "@com_google_absl//absl/cleanup",
    ],
)

cc_library(
    name = "instance",
    srcs = [
        "bindings.cc",
        "instance.cc",
        "state.cc",
    ],
    hdrs = [
        "bindings.h",
        "instance.h",
        "state.h",
    ],
    deps = [
        ":overlap",
        ":program",
        ":runner",
        "//runtime/compiler:free_axes",
        "@com_google_absl//absl/cleanup",
    ],
)
