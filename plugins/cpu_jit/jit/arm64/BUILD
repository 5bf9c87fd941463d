# The encoding of vector code for AArch64.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "assembler",
    srcs = [
        "assembler.cc",
        "encoder.cc",
        "scalars.cc",
    ],
    hdrs = ["assembler.h"],
    compact = True,
    target_compatible_with = ["@platforms//cpu:aarch64"],
    deps = [
        "//plugins/cpu_jit/jit:assembler",
        "//third_party:asmjit",
    ],
)

cc_library(
    name = "processor",
    srcs = ["processor.cc"],
    target_compatible_with = ["@platforms//cpu:aarch64"],
    deps = [
        "//base/os:arm64",
        "//base/os:caches",
        "//plugins/cpu_jit/jit:processor",
    ],
)

cc_test(
    name = "assembler_test",
    size = "small",
    srcs = ["assembler_test.cc"],
    tags = ["ports"],
    target_compatible_with = ["@platforms//cpu:aarch64"],
    deps = [
        ":assembler",
        "//plugins/cpu_jit/jit:code",
        "//plugins/cpu_jit/jit/ir:block",
        "//third_party:gtest_main",
    ],
)
