load("//tools/dev:cc.bzl", "cc_library")

cc_library(
    name = "composites",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    compact = True,
    visibility = ["//runtime/compiler:__subpackages__"],
    deps = [
        "//api:composites",
        "//runtime/compiler/lower:formula",
        "@com_google_absl//absl/strings",
    ],
)
