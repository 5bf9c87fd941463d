# Vector code as arithmetic on values, and its register allocation.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "block",
    srcs = [
        "block.cc",
        "lowering.cc",
        "lowering.h",
    ],
    hdrs = ["block.h"],
    deps = [
        "//plugins/cpu_jit/jit/x86:assembler",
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
        ":functions",
        "//plugins/cpu_jit/jit:code",
        "//third_party:gtest_main",
    ],
)
