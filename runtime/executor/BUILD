load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//runtime:__subpackages__"])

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
        "//runtime/engine:device",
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
        "recently_used.h",
    ],
    deps = [
        "//runtime/compiler:stage",
        "//runtime/compiler/passes",
        "//runtime/engine",
        "@com_google_absl//absl/strings:cord",
    ],
)

cc_library(
    name = "runner",
    srcs = [
        "frame.cc",
        "loop.cc",
        "queue.cc",
        "runner.cc",
        "scratchpad.cc",
    ],
    hdrs = [
        "frame.h",
        "loop.h",
        "queue.h",
        "runner.h",
        "scratchpad.h",
    ],
    deps = [
        ":program",
        "//base:backend",
        "//base:scratchpad",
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
        ":runner",
        "@com_google_absl//absl/cleanup",
    ],
)
