# The generators, each written once for all instruction sets.

load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "kernels",
    srcs = [
        "binarize.cc",
        "elementwise.cc",
        "gemm.cc",
        "reduce.cc",
        "sink_emitter.cc",
        "sink_emitter.h",
        "window.cc",
        "winograd.cc",
    ],
    hdrs = ["kernels.h"],
    deps = [
        "//base/ir:window",
        "//plugins/common:expression",
        "//plugins/cpu_jit/jit:assembler",
        "//plugins/cpu_jit/jit:block",
        "//plugins/cpu_jit/jit:functions",
    ],
)
