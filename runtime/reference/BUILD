# The reference evaluator: constant folder, last resort and the tests' oracle.

load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = [
    "//runtime:__subpackages__",
    "//testing:__subpackages__",
])

# Weights go through these, and their loops are written to be vectorised.
cc_library(
    name = "kernels",
    srcs = glob(["kernels/*.cc"]),
    hdrs = glob(["kernels/*.h"]),
    copts = ["-O3"],
    deps = [
        ":refusal",
        ":resize_table",
        "//api:plugin",
        "//base/ir:extent",
        "//base/ir:float16",
        "//base/ir:graph",
        "//base/ir:operator_table",
        "//base/ir:window",
        "//runtime:cancellation",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "refusal",
    srcs = ["refusal.cc"],
    hdrs = [
        "refusal.h",
        "slice_range.h",
    ],
    deps = [
        "//base:error",
        "//base/ir:graph",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "resize_table",
    srcs = ["resize_table.cc"],
    hdrs = ["resize_table.h"],
    deps = [
        ":refusal",
        "//base/ir:graph",
    ],
)

cc_library(
    name = "evaluator",
    srcs = [
        "custom.cc",
        "evaluator.cc",
    ],
    hdrs = [
        "custom.h",
        "evaluator.h",
    ],
    deps = [
        ":kernels",
        "//api:plugin",
        "//base:backend",
        "//base:scratchpad",
        "//base/ir:graph",
        "//base/ir:graph_abi",
    ],
)
