load("//tools/dev:cc.bzl", "cc_library")
load("//tools/dev:shared_object.bzl", "quern_shared_object")

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = ["//runtime/engine:__pkg__"],
    deps = [
        "//base:option",
        "//plugins/opencl:options",
    ],
)

quern_shared_object(
    name = "libquern_clvk.so",
    srcs = ["plugin.cc"],
    visibility = ["//visibility:public"],
    exports = ["quern_plugin_get"],
    deps = [
        ":options",
        "//base/os:file_system",
        "//base/os:library",
        "//base/os:path",
        "//base/os:process",
        "//plugins/opencl:backend",
        "//plugins/opencl/cache:fingerprint",
        "@com_google_absl//absl/strings",
    ],
)

sh_test(
    name = "conformance_test",
    size = "large",
    srcs = ["//testing/conformance:quern_conformance"],
    args = [
        "$(rootpath libquern_clvk.so)",
        "--skip-without=QUERN_CLVK_LIBRARY",
        "--strict",
        "--may-decline=Elementwise.Integers,Elementwise.RareFunctions,Operators.*,Varying.Resize",
        "--no-disk-cache",
        "--scale=0.05",
    ],
    data = ["libquern_clvk.so"],
)
