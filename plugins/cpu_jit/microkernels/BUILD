# The generators. Those in this folder are written once for all architectures.

load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

SPECS = [
    "amx.h",
    "microkernels.h",
    "narrow.h",
    "split.h",
]

cc_library(
    name = "microkernels",
    hdrs = SPECS,
    deps = select({
        "@platforms//cpu:aarch64": ["//plugins/cpu_jit/microkernels/arm64"],
        "@platforms//cpu:x86_64": ["//plugins/cpu_jit/microkernels/x86"],
    }),
)

cc_library(
    name = "shared",
    srcs = [
        "amx.cc",
        "binary_gemm.cc",
        "elementwise.cc",
        "epilogue_emitter.cc",
        "exponentials.cc",
        "gates.cc",
        "long_sums.cc",
        "long_sums.h",
        "narrow_float_gemm.cc",
        "narrow_reader.cc",
        "range_emitter.cc",
        "reduce.cc",
        "split.cc",
        "tile.cc",
        "window.cc",
        "winograd.cc",
    ],
    hdrs = SPECS + [
        "epilogue_emitter.h",
        "narrow_reader.h",
        "range_emitter.h",
        "tile.h",
    ],
    compact = True,
    visibility = [":__subpackages__"],
    deps = [
        "//base/ir:window",
        "//plugins/common:expression",
        "//plugins/common:recurrence",
        "//plugins/common:winograd",
        "//plugins/cpu_jit/jit:assembler",
        "//plugins/cpu_jit/jit:machine",
        "//plugins/cpu_jit/jit/ir:block",
        "//plugins/cpu_jit/jit/ir:bytes",
        "//plugins/cpu_jit/jit/ir:functions",
    ],
)
