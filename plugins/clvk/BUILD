load("//tools/dev:shared_object.bzl", "quern_shared_object")

quern_shared_object(
    name = "libquern_clvk.so",
    srcs = ["plugin.cc"],
    exports = ["quern_plugin_get"],
    visibility = ["//visibility:public"],
    deps = [
        "//plugins/opencl:backend",
        "//plugins/opencl:files",
        "@com_google_absl//absl/strings",
    ],
)
