load("//tools/dev:cc.bzl", "cc_library")
load("//tools/dev:shared_object.bzl", "quern_shared_object")

package(default_visibility = [":__subpackages__"])

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = [
        ":__subpackages__",
        "//plugins/clvk:__pkg__",
        "//runtime/engine:__pkg__",
    ],
    deps = ["//base:option"],
)

quern_shared_object(
    name = "libquern_opencl.so",
    srcs = ["plugin.cc"],
    visibility = ["//visibility:public"],
    exports = ["quern_plugin_get"],
    deps = [
        ":backend",
        ":options",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    visibility = [
        ":__subpackages__",
        "//plugins/clvk:__pkg__",
    ],
    deps = [
        "//base:backend",
        "//base/ir:operator_table",
        "//plugins/opencl/driver:context",
        "//plugins/opencl/driver:device",
        "//plugins/opencl/driver:settings",
        "//plugins/opencl/driver:stream",
        "//plugins/opencl/library:extension",
        "//plugins/opencl/library:kernel_library",
        "//plugins/opencl/plan:compiled_graph",
        "//plugins/opencl/plan:constants",
        "//plugins/opencl/plan:execution",
        "//plugins/opencl/plan:variants",
        "//plugins/opencl/self_check",
        "//plugins/opencl/self_check:probes",
        "//plugins/opencl/steps:footprint",
        "//plugins/opencl/steps:lower",
        "//plugins/opencl/tuning:tuner",
    ],
)
