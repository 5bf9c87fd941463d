# Static and stateless: linked into the runtime and into each plugin.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//base:__subpackages__",
    "//plugins:__subpackages__",
    "//runtime:__subpackages__",
    "//testing:__subpackages__",
])

cc_library(
    name = "error",
    srcs = ["error.cc"],
    hdrs = [
        "error.h",
        "status.h",
    ],
    deps = [
        "//api:plugin",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    deps = [
        ":error",
        "//api:plugin",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "option",
    hdrs = ["option.h"],
    deps = [
        ":host",
        "//api:quern",
    ],
)

cc_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    deps = [
        ":error",
        ":host",
        "//api:plugin",
        "//base/ir:graph",
        "//base/ir:graph_abi",
    ],
)

cc_library(
    name = "weight_store",
    srcs = ["weight_store.cc"],
    hdrs = ["weight_store.h"],
    implementation_deps = ["//base/os:fork"],
    deps = [
        ":error",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "scratchpad",
    srcs = ["scratchpad.cc"],
    hdrs = ["scratchpad.h"],
    deps = [
        ":error",
        "//api:plugin",
    ],
)

cc_test(
    name = "scratchpad_test",
    size = "small",
    srcs = ["scratchpad_test.cc"],
    deps = [
        ":scratchpad",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "onnx_fields",
    hdrs = ["onnx_fields.h"],
    visibility = ["//:__subpackages__"],
)
