load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//runtime:__subpackages__"])

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    deps = [
        "//base/ir:tensor",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    deps = [
        ":machine",
        "@com_google_absl//absl/cleanup",
    ],
)

cc_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    deps = [
        ":machine",
        "//base:error",
    ],
)

cc_library(
    name = "device",
    srcs = [
        "device.cc",
        "memory.cc",
        "plugins.cc",
        "services.cc",
    ],
    hdrs = [
        "device.h",
        "memory.h",
        "plugins.h",
        "services.h",
    ],
    deps = [
        ":machine",
        ":options",
        ":thread_pool",
        "//base:host",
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
        "//runtime/reference:evaluator",
    ],
)

cc_test(
    name = "engine_test",
    size = "small",
    srcs = ["engine_test.cc"],
    tags = ["tsan"],
    deps = [
        ":machine",
        ":thread_pool",
        "//third_party:gtest_main",
    ],
)
