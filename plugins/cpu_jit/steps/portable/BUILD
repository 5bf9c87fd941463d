# The steps whose loops are C++ rather than generated.

load("//tools/dev:cc.bzl", "cc_library")

# The same header, with each architecture's attributes.
[cc_library(
    name = "versions_" + folder,
    hdrs = [folder + "/versions.h"],
    include_prefix = package_name(),
    strip_include_prefix = folder,
) for folder in [
    "arm64",
    "x86",
]]

cc_library(
    name = "portable",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["portable.h"],
    ),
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
    ] + select({
        "@platforms//cpu:aarch64": [":versions_arm64"],
        "@platforms//cpu:x86_64": [":versions_x86"],
    }),
)
