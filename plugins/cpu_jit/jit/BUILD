# The means to generate vector code, which know nothing of neural networks.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    deps = [
        "//base:error",
        "//third_party:xbyak",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "code",
    srcs = ["code.cc"],
    hdrs = ["code.h"],
    deps = ["//base:error"],
)

cc_library(
    name = "assembler",
    srcs = ["assembler.cc"],
    hdrs = ["assembler.h"],
    deps = [
        ":machine",
        "//base:error",
        "//third_party:xbyak",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "block",
    srcs = [
        "block.cc",
        "lowering.cc",
        "lowering.h",
    ],
    hdrs = ["block.h"],
    deps = [
        ":assembler",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "functions",
    srcs = ["functions.cc"],
    hdrs = ["functions.h"],
    deps = [
        ":block",
        "//plugins/common:expression",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_test(
    name = "functions_test",
    size = "small",
    srcs = ["functions_test.cc"],
    deps = [
        ":code",
        ":functions",
        "//third_party:gtest_main",
    ],
)
