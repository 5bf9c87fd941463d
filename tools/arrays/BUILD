# Arrays on the host, and the files that hold them.

load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = [
    "//testing:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "array",
    srcs = [
        "array.cc",
        "compare.cc",
    ],
    hdrs = [
        "array.h",
        "compare.h",
        "fail.h",
    ],
    deps = [
        "//api:quern_hpp",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "formats",
    srcs = [
        "files.cc",
        "npy.cc",
        "tensor_proto.cc",
    ],
    hdrs = [
        "files.h",
        "npy.h",
        "tensor_proto.h",
    ],
    deps = [
        ":array",
        "//base:onnx_fields",
        "//base/os:file_system",
        "//base/os:program",
        "//third_party:protozero",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "orientation",
    srcs = ["orientation.cc"],
    hdrs = ["orientation.h"],
    deps = [
        "//third_party:stb",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "image",
    srcs = ["image.cc"],
    hdrs = ["image.h"],
    deps = [
        ":array",
        ":orientation",
        "//third_party:stb",
    ],
)
