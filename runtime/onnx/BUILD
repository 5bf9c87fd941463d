load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "model",
    hdrs = [
        "model.h",
        "sequence_operators.h",
    ],
    deps = ["//base/ir:graph"],
)

cc_library(
    name = "proto",
    srcs = ["proto.cc"],
    hdrs = ["proto.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":model",
        "//base:onnx_fields",
        "//third_party:protozero",
    ],
)

cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    copts = ["-O3"],  # XXH3 then takes two thirds of the time.
    visibility = ["//visibility:private"],
    deps = [
        "//base:error",
        "//base/os:file",
        "//base/os:path",
        "//third_party:xxhash",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "outline",
    srcs = ["outline.cc"],
    hdrs = ["outline.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":file",
        "//base:onnx_fields",
        "//base/os:memory",
        "//third_party:protozero",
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
        "//base/ir:graph",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "opsets",
    srcs = ["opsets.cc"],
    hdrs = ["opsets.h"],
    compact = True,
    deps = [
        ":model",
        "//base/ir:graph",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "load",
    srcs = [
        "importer.cc",
        "importer.h",
        "load.cc",
        "narrow_integers.cc",
        "narrow_integers.h",
        "scope.cc",
        "scope.h",
        "sequences.cc",
        "sequences.h",
        "sort.cc",
        "sort.h",
    ],
    hdrs = ["load.h"],
    compact = True,
    deps = [
        ":file",
        ":model",
        ":opsets",
        ":outline",
        ":proto",
        ":tensor_reader",
        "//base:error",
        "//base/ir:graph",
        "//third_party:protozero",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "test_writer",
    testonly = True,
    hdrs = ["test_writer.h"],
    visibility = [
        "//runtime:__subpackages__",
        "//testing:__subpackages__",
    ],
    deps = [
        "//api:quern",
        "//third_party:protozero",
    ],
)

cc_test(
    name = "load_test",
    size = "small",
    srcs = ["load_test.cc"],
    deps = [
        ":load",
        ":test_writer",
        "//third_party:gtest_main",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/strings",
    ],
)
