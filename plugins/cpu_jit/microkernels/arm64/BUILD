# The inner loops of the products, and the packing of bits, for AArch64.

load("//tools/dev:cc.bzl", "cc_library")

cc_library(
    name = "arm64",
    srcs = [
        "amx.cc",
        "binarize.cc",
        "binary_gemm.cc",
        "gemm.cc",
        "matrix_gemm.cc",
        "narrow_integer_gemm.cc",
        "popcount_gemm.cc",
        "tile.cc",
        "tile.h",
    ],
    compact = True,
    target_compatible_with = ["@platforms//cpu:aarch64"],
    visibility = ["//plugins/cpu_jit/microkernels:__pkg__"],
    deps = [
        "//plugins/cpu_jit/jit/arm64:assembler",
        "//plugins/cpu_jit/microkernels:shared",
    ],
)
