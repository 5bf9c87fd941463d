# The means to generate vector code, which know nothing of neural networks.

load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    deps = [
        "//base:error",
        "//base/os:amx",
        "//base/os:resources",
        "//third_party:xbyak",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "code",
    hdrs = ["code.h"],
    deps = [
        "//base:error",
        "//base/os:memory",
    ],
)
