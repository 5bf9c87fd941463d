load("//tools/dev:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "strided_map",
    srcs = ["strided_map.cc"],
    hdrs = ["strided_map.h"],
    deps = ["//base/ir:extent"],
)

cc_library(
    name = "editor",
    srcs = [
        "editor.cc",
        "families.cc",
        "views.cc",
    ],
    hdrs = [
        "editor.h",
        "families.h",
        "views.h",
    ],
    compact = True,
    deps = [
        ":strided_map",
        "//api:plugin",
        "//base:error",
        "//base/ir:dead_nodes",
        "//base/ir:graph",
        "//base/ir:operator_table",
        "//runtime/compiler/lower",
    ],
)

cc_library(
    name = "passes",
    srcs = [
        "arithmetic.cc",
        "attention_bands.cc",
        "diagonals.cc",
        "diagonals.h",
        "integer_products.cc",
        "logarithms.cc",
        "narrow_weights.cc",
        "one_bit.cc",
        "padding.cc",
        "padding.h",
        "passes.cc",
        "products.cc",
        "raise_attention.cc",
        "ramps.cc",
        "ramps.h",
        "requantise.cc",
        "rewrites.h",
        "rotations.cc",
        "share_common_work.cc",
        "sign_chain.cc",
        "sign_chain.h",
        "sink_movements.cc",
        "stored_matrix.cc",
        "stored_matrix.h",
    ],
    hdrs = ["passes.h"],
    compact = True,
    visibility = ["//runtime:__subpackages__"],
    deps = [
        ":editor",
        "//api:plugin",
        "//base:error",
        "//base/ir:graph",
    ],
)

cc_library(
    name = "test_network",
    testonly = True,
    srcs = ["test_network.cc"],
    hdrs = ["test_network.h"],
    visibility = ["//runtime/compiler:__subpackages__"],
    deps = [
        ":passes",
        "//api:plugin",
        "//runtime/compiler/lower",
        "//third_party:gtest_main",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "passes_test",
    size = "medium",
    srcs = [
        "attention_test.cc",
        "free_axes_test.cc",
        "narrow_weights_test.cc",
        "one_bit_test.cc",
        "passes_test.cc",
        "quantised_test.cc",
        "random_graphs_test.cc",
    ],
    deps = [
        ":passes",
        ":test_network",
        "//api:plugin",
        "//runtime/compiler/lower",
        "//third_party:gtest_main",
        "@com_google_absl//absl/strings",
    ],
)
