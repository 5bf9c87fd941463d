load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

cc_library(
    name = "capabilities",
    hdrs = ["capabilities.h"],
)

cc_library(
    name = "command_buffer",
    srcs = ["command_buffer.cc"],
    hdrs = ["command_buffer.h"],
    deps = [
        ":device",
        "//base:error",
        "//third_party:opencl_headers",
    ],
)

cc_library(
    name = "context",
    srcs = ["context.cc"],
    hdrs = ["context.h"],
    deps = [
        ":device",
        ":driver",
        ":settings",
        "//base:error",
        "//base:host",
        "//third_party:opencl_headers",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    deps = [
        ":capabilities",
        ":driver",
        "//base:error",
        "//third_party:opencl_headers",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    deps = [
        "//base:error",
        "//base/os:library",
        "//third_party:opencl_headers",
    ],
)

cc_library(
    name = "settings",
    hdrs = ["settings.h"],
    deps = [
        "//base:host",
        "//plugins/opencl:options",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = [
        ":context",
        "//base:backend",
    ],
)
