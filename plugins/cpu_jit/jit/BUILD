# The means to generate vector code, which know nothing of neural networks.

load("//base/os:system.bzl", "LINUX")
load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "processor",
    hdrs = [
        "machine.h",
        "processor.h",
    ],
    deps = ["//base:error"],
)

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    deps = [
        ":processor",
        "//base:error",
        "@com_google_absl//absl/strings",
    ] + select({
        "@platforms//cpu:aarch64": ["//plugins/cpu_jit/jit/arm64:processor"],
        "@platforms//cpu:x86_64": ["//plugins/cpu_jit/jit/x86:processor"],
    }),
)

cc_library(
    name = "assembler",
    srcs = ["assembler.cc"],
    hdrs = ["assembler.h"],
    compact = True,
    deps = [
        ":code",
        ":machine",
        "//base:error",
        "//plugins/cpu_jit/jit/ir:encoder",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

# For what calls Assembler::Assemble.
cc_library(
    name = "back_end",
    hdrs = ["assembler.h"],
    deps = select({
        "@platforms//cpu:aarch64": ["//plugins/cpu_jit/jit/arm64:assembler"],
        "@platforms//cpu:x86_64": ["//plugins/cpu_jit/jit/x86:assembler"],
    }),
)

cc_library(
    name = "code",
    hdrs = ["code.h"],
    deps = [
        "//base:error",
        "//base/os:memory",
        "//base/os:unwinding",
    ],
)

cc_test(
    name = "code_linux_test",
    size = "small",
    srcs = ["code_linux_test.cc"],
    tags = ["ports"],
    target_compatible_with = LINUX,
    deps = [
        ":assembler",
        ":back_end",
        ":code",
        "//third_party:gtest_main",
    ],
)
