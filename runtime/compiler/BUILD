load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "specialise",
    srcs = [
        "routine.cc",
        "specialise.cc",
        "walker.cc",
        "walker.h",
    ],
    hdrs = [
        "routine.h",
        "specialise.h",
    ],
    deps = [
        "//runtime/compiler/lower",
        "//runtime/executor:tensor_ref",
        "//runtime/onnx:model",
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
        "//base/ir:window",
    ],
)
