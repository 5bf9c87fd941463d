load("//tools/dev:cc.bzl", "cc_library")

cc_library(
    name = "ops",
    srcs = [
        "builder.cc",
        "custom.cc",
        "custom.h",
        "operators.cc",
        "reference.cc",
    ],
    hdrs = [
        "builder.h",
        "listing.h",
        "operators.h",
        "reference.h",
    ],
    copts = ["-O1"],
    visibility = [
        "//runtime:__subpackages__",
        "//testing:__subpackages__",
    ],
    deps = [
        ":emitter",
        ":kernels",
        ":lowerings",
        ":refusal",
        "//api:plugin",
        "//base:backend",
        "//base:error",
        "//base:graph",
        "//base:graph_abi",
        "//base:scratchpad",
        "@com_google_absl//absl/strings",
    ],
)

# Each runs once for each node and plan, so size matters more than speed.
cc_library(
    name = "lowerings",
    srcs = glob(
        ["lowerings/*"],
        exclude = ["lowerings/lowering.h"],
    ),
    hdrs = ["lowerings/lowering.h"],
    copts = ["-O1"],
    deps = [
        ":emitter",
        ":kernels",
        "//api:plugin",
        "//base:graph",
        "//base:window",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "emitter",
    srcs = [
        "emitter.cc",
        "recipe.cc",
        "recipe.h",
    ],
    hdrs = ["emitter.h"],
    deps = [
        ":kernels",
        "//api:plugin",
        "//base:constant",
        "//base:graph",
        "@com_google_absl//absl/strings",
    ],
)

# Weights go through these, and their loops are written to be vectorised.
cc_library(
    name = "kernels",
    srcs = glob(["kernels/*.cc"]),
    hdrs = glob(["kernels/*.h"]) + ["views.h"],
    copts = ["-O3"],
    deps = [
        ":refusal",
        "//api:plugin",
        "//base:float16",
        "//base:graph",
        "//base:tensor",
        "//base:window",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "refusal",
    srcs = ["refusal.cc"],
    hdrs = ["refusal.h"],
    deps = [
        "//base:error",
        "//base:tensor",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)
