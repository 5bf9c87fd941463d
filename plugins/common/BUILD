# A static toolkit for plugins, with no ABI of its own.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//plugins:__subpackages__",
    "//testing:__subpackages__",
])

cc_library(
    name = "expression",
    srcs = ["expression.cc"],
    hdrs = ["expression.h"],
    deps = [
        "//api:composites",
        "//api:plugin",
        "//base/ir:function",
        "//base/ir:graph",
        "//base/ir:operator_table",
    ],
)

cc_library(
    name = "fusion_rules",
    hdrs = ["fusion_rules.h"],
    deps = [
        ":expression",
        "//base/ir:graph",
    ],
)

cc_library(
    name = "sources",
    srcs = ["sources.cc"],
    hdrs = ["sources.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":expression",
        ":fusion_rules",
        "//api:plugin",
        "//base/ir:graph",
    ],
)

cc_library(
    name = "fusion",
    srcs = ["fusion.cc"],
    hdrs = ["fusion.h"],
    deps = [
        ":expression",
        ":fusion_rules",
        ":sources",
        "//api:composites",
        "//api:plugin",
        "//base:error",
        "//base/ir:graph",
    ],
)

cc_library(
    name = "in_place",
    srcs = ["in_place.cc"],
    hdrs = ["in_place.h"],
    deps = [
        ":fusion",
        "//api:plugin",
        "//base/ir:graph",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "recurrence",
    srcs = ["recurrence.cc"],
    hdrs = ["recurrence.h"],
    deps = [
        ":expression",
        "//api:composites",
        "//base/ir:graph",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "winograd",
    srcs = ["winograd.cc"],
    hdrs = ["winograd.h"],
)

cc_test(
    name = "fusion_test",
    size = "small",
    srcs = ["fusion_test.cc"],
    deps = [
        ":fusion",
        ":in_place",
        "//api:plugin",
        "//base/ir:extent",
        "//third_party:gtest_main",
    ],
)
