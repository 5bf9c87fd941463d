load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "ops",
    hdrs = [
        "builder.h",
        "operators.h",
        "reference.h",
    ],
    deps = [
        "//api:plugin",
        "//base:error",
        "//base:graph",
    ],
)
