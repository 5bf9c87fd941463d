# Tensors, graphs and operators, as the runtime and the plugins both see them.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//base:__subpackages__",
    "//plugins:__subpackages__",
    "//runtime:__subpackages__",
    "//testing:__subpackages__",
])

cc_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = ["tensor.h"],
    deps = [
        "//api:quern",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "polynomial",
    srcs = ["polynomial.cc"],
    hdrs = ["polynomial.h"],
)

cc_library(
    name = "extent",
    srcs = [
        "extent.cc",
        "symbols.cc",
    ],
    hdrs = [
        "extent.h",
        "symbols.h",
    ],
    deps = [
        ":polynomial",
        ":tensor",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "extent_test",
    size = "small",
    srcs = ["extent_test.cc"],
    deps = [
        ":extent",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "float16",
    hdrs = ["float16.h"],
)

cc_library(
    name = "constant",
    srcs = ["constant.cc"],
    hdrs = ["constant.h"],
    deps = [
        "//base:error",
        "//third_party:xxhash",
    ],
)

cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = ["graph.h"],
    deps = [
        ":constant",
        ":extent",
        ":tensor",
    ],
)

cc_library(
    name = "graph_abi",
    srcs = ["graph_abi.cc"],
    hdrs = ["graph_abi.h"],
    deps = [
        ":graph",
        "//api:plugin",
    ],
)

cc_library(
    name = "window",
    srcs = ["window.cc"],
    hdrs = ["window.h"],
    deps = [
        ":graph",
        "//api:composites",
        "//api:plugin",
    ],
)

cc_library(
    name = "dead_nodes",
    srcs = ["dead_nodes.cc"],
    hdrs = ["dead_nodes.h"],
    deps = [":graph"],
)

cc_library(
    name = "function",
    hdrs = ["function.h"],
)

cc_library(
    name = "operator_table",
    srcs = ["operator_table.cc"],
    hdrs = ["operator_table.h"],
    deps = [
        ":function",
        ":graph",
        "//api:composites",
        "//api:plugin",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "operator_table_test",
    size = "small",
    srcs = ["operator_table_test.cc"],
    deps = [
        ":operator_table",
        "//api:composites",
        "//api:plugin",
        "//third_party:gtest_main",
    ],
)
