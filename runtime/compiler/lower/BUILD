load("//tools/dev:cc.bzl", "cc_library")

cc_library(
    name = "lower",
    srcs = [
        "builder.cc",
        "halves.cc",
        "halves.h",
        "operators.cc",
    ],
    hdrs = [
        "builder.h",
        "listing.h",
        "operators.h",
    ],
    visibility = [
        "//runtime:__subpackages__",
        "//testing:__subpackages__",
    ],
    deps = [
        ":emitter",
        ":lowerings",
        "//api:plugin",
        "//base:error",
        "//base/ir:dead_nodes",
        "//base/ir:graph",
        "//base/ir:operator_table",
        "//runtime/compiler/composites",
        "//runtime/reference:evaluator",
        "//runtime/reference:kernels",
        "//runtime/reference:refusal",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "lowerings",
    srcs = glob(
        ["ops/*"],
        exclude = [
            "ops/lowering.h",
            "ops/formula.*",
            "ops/scaled_bytes.*",
        ],
    ),
    hdrs = ["ops/lowering.h"],
    compact = True,
    deps = [
        ":formula",
        "//api:composites",
        "//api:plugin",
        "//base/ir:graph",
        "//base/ir:operator_table",
        "//base/ir:window",
        "//runtime/compiler/composites",
        "//runtime/reference:kernels",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "formula",
    srcs = [
        "call.cc",
        "ops/formula.cc",
        "ops/scaled_bytes.cc",
    ],
    hdrs = [
        "call.h",
        "ops/formula.h",
        "ops/scaled_bytes.h",
    ],
    visibility = ["//runtime/compiler/composites:__pkg__"],
    deps = [
        ":emitter",
        "//api:composites",
        "//base/ir:operator_table",
    ],
)

cc_library(
    name = "emitter",
    srcs = [
        "emitter.cc",
        "lazy_constant.cc",
        "shape_tensors.cc",
    ],
    hdrs = [
        "emitter.h",
        "lazy_constant.h",
        "random_draw.h",
        "shape_tensors.h",
    ],
    deps = [
        "//api:plugin",
        "//base/ir:constant",
        "//base/ir:graph",
        "//base/ir:operator_table",
        "//runtime:cancellation",
        "//runtime/reference:kernels",
        "@com_google_absl//absl/strings",
    ],
)
