load("//tools/dev:cc.bzl", "cc_library", "cc_test")
load(":embed.bzl", "embedded_sources")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

embedded_sources(
    name = "embedded_sources",
    srcs = glob(["*.cl"]),
)

cc_library(
    name = "bfloat",
    hdrs = ["bfloat.h"],
)

cc_library(
    name = "by_value",
    srcs = ["by_value.cc"],
    hdrs = ["by_value.h"],
    deps = ["//base/ir:extent"],
)

cc_library(
    name = "launch",
    hdrs = ["launch.h"],
    deps = [
        ":by_value",
        "//api:opencl",
        "//base:error",
        "//base/ir:tensor",
    ],
)

cc_library(
    name = "sources",
    srcs = [
        "sources.cc",
        ":embedded_sources",
    ],
    hdrs = ["sources.h"],
    deps = [
        ":launch",
        "//base:error",
        "//base/os:file_system",
        "//base/os:path",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "sources_test",
    size = "small",
    srcs = ["sources_test.cc"],
    deps = [
        ":sources",
        "//plugins/opencl/cache:test_folder",
        "//third_party:gtest_main",
    ],
)
