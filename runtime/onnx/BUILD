load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "model",
    hdrs = ["model.h"],
    deps = ["//base:graph"],
)
