load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    deps = [
        "//base/os:memory",
        "//base/os:process",
        "//base/os:thread",
    ],
)

cc_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    deps = [
        "//base:error",
        "//base:option",
        "//base/os:path",
        "//base/os:process",
        "//base/os:resources",
        "//plugins/clvk:options",
        "//plugins/cpu_jit:options",
        "//plugins/opencl:options",
    ],
)

cc_library(
    name = "device",
    srcs = [
        "device.cc",
        "forked_driver.cc",
        "memory.cc",
        "plugins.cc",
        "services.cc",
    ],
    hdrs = [
        "device.h",
        "forked_driver.h",
        "memory.h",
        "plugins.h",
        "services.h",
    ],
    deps = [
        ":options",
        ":thread_pool",
        "//base:host",
        "//base/os:file",
        "//base/os:file_system",
        "//base/os:float_mode",
        "//base/os:fork",
        "//base/os:library",
        "//base/os:memory",
        "//base/os:path",
        "//base/os:process",
        "//runtime:cancellation",
    ],
)

cc_library(
    name = "engine",
    srcs = [
        "engine.cc",
        "selection.cc",
    ],
    hdrs = [
        "engine.h",
        "selection.h",
    ],
    deps = [
        ":device",
        "//base/os:fork",
        "//runtime/reference:evaluator",
    ],
)

cc_test(
    name = "thread_pool_test",
    size = "small",
    srcs = ["thread_pool_test.cc"],
    tags = ["tsan"],
    deps = [
        ":thread_pool",
        "//third_party:gtest_main",
    ],
)
