# Static and stateless: linked into the runtime and into each plugin.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = [
    "//plugins:__subpackages__",
    "//runtime:__subpackages__",
    "//testing:__subpackages__",
])

cc_library(
    name = "error",
    srcs = ["error.cc"],
    hdrs = ["error.h"],
    deps = [
        "//api:plugin",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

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
    name = "float16",
    hdrs = ["float16.h"],
)

cc_library(
    name = "constant",
    srcs = ["constant.cc"],
    hdrs = ["constant.h"],
    deps = [
        ":error",
        "//third_party:xxhash",
    ],
)

cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = ["graph.h"],
    deps = [
        ":constant",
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
        "//api:plugin",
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
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    deps = [
        ":error",
        ":graph",
        ":graph_abi",
        ":host",
        "//api:plugin",
    ],
)

cc_library(
    name = "weight_store",
    srcs = ["weight_store.cc"],
    hdrs = ["weight_store.h"],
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
