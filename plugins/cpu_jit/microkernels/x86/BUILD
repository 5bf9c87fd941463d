# The inner loops of the products, and the packing of bits, for x86.

load("//tools/dev:cc.bzl", "cc_library")

cc_library(
    name = "x86",
    srcs = [
        "amx.cc",
        "binarize.cc",
        "binary_gemm.cc",
        "gemm.cc",
        "integer_gemm.cc",
        "narrow_integer_gemm.cc",
        "popcount_gemm.cc",
        "tile.cc",
        "tile.h",
    ],
    compact = True,
    target_compatible_with = ["@platforms//cpu:x86_64"],
    visibility = ["//plugins/cpu_jit/microkernels:__pkg__"],
    deps = [
        "//plugins/cpu_jit/jit/x86:assembler",
        "//plugins/cpu_jit/microkernels:shared",
    ],
)
