load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "model",
    hdrs = ["model.h"],
    deps = ["//base:graph"],
)

cc_library(
    name = "proto",
    srcs = ["proto.cc"],
    hdrs = ["proto.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":model",
        "//third_party:protozero",
    ],
)

cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "tensor_reader",
    srcs = ["tensor_reader.cc"],
    hdrs = ["tensor_reader.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":file",
        ":proto",
        "//base:graph",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "opsets",
    srcs = ["opsets.cc"],
    hdrs = ["opsets.h"],
    deps = [
        ":model",
        "//base:graph",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "load",
    srcs = [
        "importer.cc",
        "importer.h",
        "load.cc",
        "scope.cc",
        "scope.h",
        "sort.cc",
        "sort.h",
    ],
    hdrs = ["load.h"],
    deps = [
        ":file",
        ":model",
        ":opsets",
        ":proto",
        ":tensor_reader",
        "//base:error",
        "//base:graph",
        "//third_party:protozero",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "load_test",
    size = "small",
    srcs = [
        "load_test.cc",
        "test_writer.h",
    ],
    deps = [
        ":load",
        "//base:tensor",
        "//third_party:gtest_main",
        "//third_party:protozero",
        "@com_google_absl//absl/strings",
    ],
)
