# The encoding of vector code for SSE4.2, AVX2 and AVX-512.

load("//base/os:system.bzl", "by_system")
load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "assembler",
    srcs = [
        "assembler.cc",
        "encoder.cc",
        "scalars.cc",
        "unwind_info.cc",
    ],
    hdrs = [
        "assembler.h",
        "unwind_info.h",
    ],
    compact = True,
    target_compatible_with = ["@platforms//cpu:x86_64"],
    deps = [
        "//base:error",
        "//base/os:calling_convention",
        "//plugins/cpu_jit/jit:assembler",
        "//third_party:xbyak",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "processor",
    srcs = ["processor.cc"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
    deps = [
        "//base/os:amx",
        "//base/os:resources",
        "//plugins/cpu_jit/jit:processor",
        "//third_party:xbyak",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "calling_convention_test",
    size = "small",
    srcs = ["calling_convention_test.cc"] + by_system(windows = ["unwinding_windows_test.cc"]),
    tags = ["ports"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
    deps = [
        ":assembler",
        "//plugins/cpu_jit/jit:code",
        "//third_party:gtest_main",
    ],
)
