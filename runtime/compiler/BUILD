load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    deps = ["//base/ir:tensor"],
)

cc_library(
    name = "specialise",
    srcs = [
        "routine.cc",
        "scan.cc",
        "scan.h",
        "specialise.cc",
        "walker.cc",
        "walker.h",
    ],
    hdrs = [
        "call.h",
        "routine.h",
        "specialise.h",
    ],
    deps = [
        ":layout",
        "//base/ir:dead_nodes",
        "//runtime/compiler/lower",
        "//runtime/onnx:model",
        "//runtime/reference:kernels",
        "//runtime/reference:refusal",
    ],
)

cc_library(
    name = "stage",
    srcs = [
        "partition.cc",
        "stage.cc",
        "steps.cc",
    ],
    hdrs = [
        "partition.h",
        "stage.h",
        "steps.h",
    ],
    deps = [
        ":specialise",
        "//base/ir:graph_abi",
        "//base/ir:operator_table",
        "//base/ir:window",
        "//runtime:cancellation",
        "//runtime/engine:device",
    ],
)

cc_library(
    name = "compiler",
    srcs = ["compiler.cc"],
    hdrs = ["compiler.h"],
    deps = [
        ":stage",
        "//runtime/compiler/passes",
        "//runtime/engine",
    ],
)

cc_library(
    name = "stage_cache",
    srcs = ["stage_cache.cc"],
    hdrs = [
        "recently_used.h",
        "stage_cache.h",
    ],
    deps = [":compiler"],
)
