load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

cc_library(
    name = "constants",
    hdrs = ["constants.h"],
    deps = [
        "//base:error",
        "//base:weight_store",
        "//plugins/opencl/driver:context",
        "//plugins/opencl/kernels:launch",
    ],
)

cc_library(
    name = "execution",
    srcs = ["execution.cc"],
    hdrs = ["execution.h"],
    deps = [
        ":compiled_graph",
        "//base:backend",
        "//plugins/opencl/driver:stream",
    ],
)

cc_library(
    name = "compiled_graph",
    srcs = ["compiled_graph.cc"],
    hdrs = ["compiled_graph.h"],
    deps = [
        ":constants",
        ":schedule",
        "//base:backend",
        "//plugins/opencl/cache:kernel",
        "//plugins/opencl/tuning:tuning_file",
    ],
)

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = ["//plugins/opencl/kernels:launch"],
)
