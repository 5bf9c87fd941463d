load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_testonly = True)

cc_library(
    name = "runner",
    srcs = [
        "folder_test.cc",
        "scope.cc",
        "scope.h",
    ],
    deps = [
        "//testing/conformance:flags",
        "//third_party:gtest",
        "//third_party:protozero",
        "//tools/arrays:formats",
        "@com_google_absl//absl/strings",
    ],
)

cc_binary(
    name = "onnx_cases",
    linkopts = ["-Wl,-rpath,$$ORIGIN/../lib"],
    deps = [
        ":runner",
        "//runtime:libquern",
    ],
)
