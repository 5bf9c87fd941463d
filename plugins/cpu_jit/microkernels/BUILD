# The generators, each written once for all instruction sets.

load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "microkernels",
    srcs = [
        "amx.cc",
        "binarize.cc",
        "binary_gemm.cc",
        "elementwise.cc",
        "epilogue_emitter.cc",
        "epilogue_emitter.h",
        "exponentials.cc",
        "gates.cc",
        "gemm.cc",
        "integer_gemm.cc",
        "long_sums.cc",
        "long_sums.h",
        "narrow_float_gemm.cc",
        "narrow_integer_gemm.cc",
        "narrow_reader.cc",
        "narrow_reader.h",
        "popcount_gemm.cc",
        "range_emitter.cc",
        "range_emitter.h",
        "reduce.cc",
        "split.cc",
        "tile.cc",
        "tile.h",
        "window.cc",
        "winograd.cc",
    ],
    hdrs = [
        "amx.h",
        "microkernels.h",
        "narrow.h",
        "split.h",
    ],
    compact = True,
    deps = [
        "//base/ir:window",
        "//plugins/common:expression",
        "//plugins/common:recurrence",
        "//plugins/common:winograd",
        "//plugins/cpu_jit/jit:machine",
        "//plugins/cpu_jit/jit/ir:block",
        "//plugins/cpu_jit/jit/ir:bytes",
        "//plugins/cpu_jit/jit/ir:functions",
        "//plugins/cpu_jit/jit/x86:assembler",
    ],
)
