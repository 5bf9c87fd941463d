load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "quern",
    hdrs = ["quern/quern.h"],
    includes = ["."],
)

cc_library(
    name = "quern_hpp",
    hdrs = ["quern/quern.hpp"],
    deps = [":quern"],
)

cc_library(
    name = "plugin",
    hdrs = [
        "quern/ops.h",
        "quern/plugin.h",
    ],
    deps = [":quern"],
)

cc_library(
    name = "composites",
    hdrs = ["quern/composites.h"],
    includes = ["."],
)

cc_library(
    name = "opencl",
    hdrs = [
        "quern/opencl.h",
        "quern/opencl_build_options.hpp",
    ],
    deps = [
        ":quern",
        "//third_party:opencl_headers",
    ],
)

filegroup(
    name = "headers",
    srcs = glob(["quern/*"]),
)
