load("//tools/dev:cc.bzl", "cc_library")
load("//tools/dev:shared_object.bzl", "quern_shared_object")

cc_library(
    name = "cancellation",
    srcs = ["cancellation.cc"],
    hdrs = ["cancellation.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//base:error",
        "//base/os:fork",
    ],
)

# Programs link against it through :libquern, and take the headers from //api.
quern_shared_object(
    name = "libquern.so",
    soname = "libquern.so.1",
    visibility = ["//visibility:public"],
    exports = ["quern_*"],
    deps = ["//runtime/capi"],
)
