load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "quern",
    hdrs = ["quern/quern.h"],
    includes = ["."],
)

cc_library(
    name = "plugin",
    hdrs = [
        "quern/ops.h",
        "quern/plugin.h",
    ],
    deps = [":quern"],
)

filegroup(
    name = "headers",
    srcs = glob(["quern/*"]),
)
