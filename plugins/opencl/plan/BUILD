load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

cc_library(
    name = "constants",
    hdrs = ["constants.h"],
    deps = [
        "//base:error",
        "//base:weight_store",
        "//plugins/opencl/driver:context",
        "//plugins/opencl/kernels:launch",
    ],
)

cc_library(
    name = "execution",
    srcs = ["execution.cc"],
    hdrs = ["execution.h"],
    deps = [
        ":compiled_graph",
        "//base:backend",
        "//plugins/opencl/driver:command_buffer",
        "//plugins/opencl/driver:stream",
    ],
)

cc_library(
    name = "compiled_graph",
    srcs = ["compiled_graph.cc"],
    hdrs = ["compiled_graph.h"],
    deps = [
        ":constants",
        ":schedule",
        ":variants",
        "//base:backend",
        "//plugins/opencl/cache:kernel",
    ],
)

cc_library(
    name = "variants",
    srcs = ["variants.cc"],
    hdrs = ["variants.h"],
    deps = [
        "//base:error",
        "//base/ir:graph",
        "//plugins/opencl/cache:kernel",
        "//plugins/opencl/steps:lower",
        "//plugins/opencl/steps:target",
        "//plugins/opencl/tuning:tuning_file",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = ["//plugins/opencl/kernels:launch"],
)

cc_test(
    name = "schedule_test",
    size = "small",
    srcs = ["schedule_test.cc"],
    deps = [
        ":schedule",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "replay_test",
    size = "small",
    srcs = ["replay_test.cc"],
    data = [
        "//plugins/cpu_jit:libquern_cpu_jit.so",
        "//plugins/opencl:libquern_opencl.so",
    ],
    env = {"QUERN_PLUGIN_PATH": "plugins/cpu_jit:plugins/opencl"},
    deps = [
        "//api:quern_hpp",
        "//base/os:file_system",
        "//runtime:libquern",
        "//third_party:gtest_main",
    ],
)
