load("//tools/dev:cc.bzl", "cc_library", "cc_test")
load("//tools/dev:shared_object.bzl", "quern_shared_object")
load(":embed.bzl", "embedded_sources")

package(default_visibility = [":__subpackages__"])

quern_shared_object(
    name = "libquern_opencl.so",
    srcs = ["plugin.cc"],
    visibility = ["//visibility:public"],
    exports = ["quern_plugin_get"],
    deps = [
        ":backend",
        "@com_google_absl//absl/strings",
    ],
)

embedded_sources(
    name = "embedded_sources",
    srcs = ["//plugins/opencl/kernels"],
)

cc_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    visibility = [
        ":__subpackages__",
        "//plugins/clvk:__pkg__",
    ],
    deps = [
        ":constants",
        ":context",
        ":device",
        ":execution",
        ":extension",
        ":kernel_library",
        ":recipe",
        ":settings",
        ":stream",
        ":tuner",
        "//base:backend",
        "//plugins/opencl/steps:lower",
    ],
)

cc_library(
    name = "binary_archive",
    srcs = ["binary_archive.cc"],
    hdrs = ["binary_archive.h"],
    visibility = [
        ":__subpackages__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        ":files",
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "capabilities",
    hdrs = ["capabilities.h"],
)

cc_library(
    name = "constants",
    hdrs = ["constants.h"],
    deps = [
        ":context",
        ":launch",
        "//base:error",
        "//base:weight_store",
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
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    deps = [
        ":binary_archive",
        ":files",
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    deps = [
        "//base:error",
        "//third_party:opencl_headers",
    ],
)

cc_library(
    name = "execution",
    srcs = ["execution.cc"],
    hdrs = ["execution.h"],
    deps = [
        ":recipe",
        ":stream",
        "//base:backend",
    ],
)

cc_library(
    name = "extension",
    srcs = ["extension.cc"],
    hdrs = ["extension.h"],
    deps = [
        ":kernel_library",
        ":sources",
        ":stream",
        "//api:opencl",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    visibility = [
        ":__subpackages__",
        "//plugins/clvk:__pkg__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        "//base:error",
        "//third_party:xxhash",
    ],
)

cc_library(
    name = "kernel",
    srcs = ["kernel.cc"],
    hdrs = ["kernel.h"],
    deps = [
        ":launch",
        ":program_cache",
        ":sources",
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "kernel_library",
    srcs = ["kernel_library.cc"],
    hdrs = ["kernel_library.h"],
    deps = [
        ":kernel",
        ":sources",
        "//api:opencl",
        "//base:error",
        "//base:graph",
        "//base:graph_abi",
    ],
)

cc_library(
    name = "launch",
    hdrs = ["launch.h"],
    deps = [
        "//api:opencl",
        "//base:error",
        "//base:tensor",
    ],
)

cc_library(
    name = "program_cache",
    srcs = ["program_cache.cc"],
    hdrs = ["program_cache.h"],
    deps = [
        ":binary_archive",
        ":context",
        ":disk_cache",
        ":files",
        ":sources",
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "recipe",
    srcs = ["recipe.cc"],
    hdrs = ["recipe.h"],
    deps = [
        ":constants",
        ":kernel",
        ":schedule",
        ":tuning_file",
        "//base:backend",
    ],
)

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = [":launch"],
)

cc_library(
    name = "settings",
    hdrs = ["settings.h"],
    deps = ["//base:host"],
)

cc_library(
    name = "sources",
    srcs = [
        "sources.cc",
        ":embedded_sources",
    ],
    hdrs = ["sources.h"],
    deps = [
        ":files",
        ":launch",
        "//base:error",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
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

cc_library(
    name = "tuner",
    srcs = ["tuner.cc"],
    hdrs = ["tuner.h"],
    deps = [
        ":constants",
        ":kernel",
        ":program_cache",
        ":stream",
        ":tuning_file",
        "//base:error",
        "//base:float16",
    ],
)

cc_library(
    name = "tuning_file",
    srcs = ["tuning_file.cc"],
    hdrs = ["tuning_file.h"],
    visibility = [
        ":__subpackages__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        ":files",
        "//base:error",
        "//third_party:json",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "host_test",
    size = "small",
    srcs = ["host_test.cc"],
    data = glob(["testdata/*"]),
    deps = [
        ":binary_archive",
        ":disk_cache",
        ":files",
        ":schedule",
        ":sources",
        ":tuning_file",
        "//third_party:gtest_main",
    ],
)
