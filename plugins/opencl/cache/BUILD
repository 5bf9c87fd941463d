load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

cc_library(
    name = "binary_archive",
    srcs = ["binary_archive.cc"],
    hdrs = ["binary_archive.h"],
    visibility = [
        "//plugins/opencl:__subpackages__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        ":files",
        "//base:error",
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
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    visibility = [
        "//plugins/clvk:__pkg__",
        "//plugins/opencl:__subpackages__",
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
        ":program_cache",
        "//base:error",
        "//plugins/opencl/kernels:launch",
        "//plugins/opencl/kernels:sources",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "program_cache",
    srcs = ["program_cache.cc"],
    hdrs = ["program_cache.h"],
    deps = [
        ":binary_archive",
        ":disk_cache",
        ":files",
        "//base:error",
        "//plugins/opencl/driver:context",
        "//plugins/opencl/kernels:sources",
        "@com_google_absl//absl/strings",
    ],
)
