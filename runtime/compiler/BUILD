load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    deps = ["//base/ir:extent"],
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
    compact = True,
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
        "domain.cc",
        "partition.cc",
        "stage.cc",
        "stage_key.cc",
        "steps.cc",
    ],
    hdrs = [
        "domain.h",
        "partition.h",
        "stage.h",
        "stage_key.h",
        "steps.h",
    ],
    compact = True,
    deps = [
        ":specialise",
        "//api:composites",
        "//base/ir:graph_abi",
        "//base/ir:operator_table",
        "//runtime:cancellation",
        "//runtime/engine:device",
    ],
)

cc_library(
    name = "compiler",
    srcs = ["compiler.cc"],
    hdrs = ["compiler.h"],
    compact = True,
    deps = [
        ":stage",
        "//runtime/compiler/bands",
        "//runtime/compiler/passes",
        "//runtime/engine",
    ],
)

cc_library(
    name = "free_axes",
    srcs = ["free_axes.cc"],
    hdrs = ["free_axes.h"],
    deps = [":compiler"],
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
