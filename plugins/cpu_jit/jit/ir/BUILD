# Vector code as arithmetic on values, and its register allocation. The libraries know no instruction set.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "encoder",
    hdrs = [
        "address.h",
        "encoder.h",
        "instruction.h",
    ],
)

cc_library(
    name = "register_allocator",
    srcs = ["register_allocator.cc"],
    hdrs = ["register_allocator.h"],
    deps = [":encoder"],
)

cc_test(
    name = "register_allocator_test",
    size = "small",
    srcs = ["register_allocator_test.cc"],
    deps = [
        ":block",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "block",
    srcs = ["block.cc"],
    hdrs = ["block.h"],
    deps = [
        ":encoder",
        ":register_allocator",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "bytes",
    srcs = ["bytes.cc"],
    hdrs = ["bytes.h"],
    deps = [
        ":block",
        "//base/ir:tensor",
    ],
)

cc_library(
    name = "functions",
    srcs = [
        "arithmetic.h",
        "functions.cc",
        "rare_functions.cc",
        "rare_functions.h",
    ],
    hdrs = ["functions.h"],
    deps = [
        ":block",
        ":bytes",
        "//plugins/common:expression",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_test(
    name = "functions_test",
    size = "small",
    srcs = ["functions_test.cc"],
    tags = ["ports"],
    deps = [
        ":functions",
        "//plugins/cpu_jit/jit:back_end",
        "//plugins/cpu_jit/jit:code",
        "//third_party:gtest_main",
    ],
)
