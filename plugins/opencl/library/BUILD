load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

cc_library(
    name = "extension",
    srcs = ["extension.cc"],
    hdrs = ["extension.h"],
    deps = [
        ":kernel_library",
        "//api:opencl",
        "//base/os:process",
        "//plugins/opencl/driver:stream",
        "//plugins/opencl/kernels:sources",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "kernel_library",
    srcs = ["kernel_library.cc"],
    hdrs = ["kernel_library.h"],
    deps = [
        "//api:opencl",
        "//base:error",
        "//base/ir:graph",
        "//base/ir:graph_abi",
        "//base/os:file_system",
        "//base/os:path",
        "//plugins/opencl/cache:kernel",
        "//plugins/opencl/kernels:sources",
    ],
)
