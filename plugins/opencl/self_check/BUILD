load("//tools/dev:cc.bzl", "cc_library")

cc_library(
    name = "known_answers",
    srcs = ["known_answers.cc"],
    hdrs = ["known_answers.h"],
    compact = True,
    deps = [
        "//api:composites",
        "//api:plugin",
        "//base/ir:graph",
    ],
)

cc_library(
    name = "self_check",
    srcs = ["self_check.cc"],
    hdrs = ["self_check.h"],
    compact = True,
    visibility = ["//plugins/opencl:__pkg__"],
    deps = [
        ":known_answers",
        "//base:error",
        "//base/ir:graph",
        "//plugins/opencl/cache:fingerprint",
        "//plugins/opencl/cache:program_cache",
        "//plugins/opencl/driver:stream",
        "//plugins/opencl/kernels:sources",
        "//plugins/opencl/plan:constants",
        "//plugins/opencl/plan:variants",
        "//plugins/opencl/steps:lower",
        "//plugins/opencl/steps:target",
    ],
)

cc_library(
    name = "probes",
    srcs = ["probes.cc"],
    hdrs = ["probes.h"],
    visibility = ["//plugins/opencl:__pkg__"],
    deps = [
        "//plugins/opencl/cache:kernel",
        "//plugins/opencl/cache:program_cache",
        "//plugins/opencl/driver:capabilities",
        "//plugins/opencl/driver:context",
        "//plugins/opencl/driver:stream",
        "//plugins/opencl/steps:lower",
    ],
)
