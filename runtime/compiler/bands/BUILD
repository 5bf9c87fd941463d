# Large images, in bands of rows.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "locality",
    srcs = ["locality.cc"],
    hdrs = ["locality.h"],
    compact = True,
    deps = [
        "//api:plugin",
        "//base:error",
        "//base/ir:graph",
        "//base/ir:operator_table",
        "//base/ir:window",
    ],
)

cc_library(
    name = "bands",
    srcs = ["bands.cc"],
    hdrs = ["bands.h"],
    compact = True,
    visibility = ["//runtime/compiler:__subpackages__"],
    deps = [
        ":locality",
        "//api:plugin",
        "//base:error",
        "//base/ir:graph",
    ],
)

cc_test(
    name = "bands_test",
    size = "medium",
    srcs = ["bands_test.cc"],
    deps = [
        ":bands",
        "//runtime/compiler/passes:test_network",
        "//third_party:gtest_main",
    ],
)
