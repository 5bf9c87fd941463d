# The steps whose loops are C++ rather than generated.

load("//tools/dev:cc.bzl", "cc_library")

# The attributes of functions differ by architecture, and must be in a header.
genrule(
    name = "versions",
    srcs = select({
        "@platforms//cpu:aarch64": ["arm64/versions.h"],
        "@platforms//cpu:x86_64": ["x86/versions.h"],
    }),
    outs = ["versions.h"],
    cmd = "cp $< $@",
)

cc_library(
    name = "portable",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["portable.h"],
    ) + ["versions.h"],
    hdrs = ["portable.h"],
    # Floating-point traps are masked, so a loop may compute both sides of a choice.
    copts = [
        "-ffp-contract=off",
        "-fno-trapping-math",
    ] + select({
        "//tools/dev:clang": [],
        "//conditions:default": [
            "-fvect-cost-model=dynamic",
            "--param=vect-epilogues-nomask=0",  # One loop for a tail, not two.
        ],
    }),
    visibility = ["//plugins/cpu_jit:__subpackages__"],
    deps = [
        "//api:composites",
        "//api:plugin",
        "//plugins/common:fusion",
        "//plugins/cpu_jit/jit:machine",
        "//plugins/cpu_jit/steps",
        "//plugins/cpu_jit/steps:copy",
        "//plugins/cpu_jit/steps:epilogue",
        "//plugins/cpu_jit/steps:planner",
        "//plugins/cpu_jit/steps:step",
        "@com_google_absl//absl/functional:function_ref",
    ],
)
