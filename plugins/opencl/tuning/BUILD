load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

cc_library(
    name = "tuner",
    srcs = ["tuner.cc"],
    hdrs = ["tuner.h"],
    compact = True,
    deps = [
        ":tuning_file",
        "//base:error",
        "//base/ir:float16",
        "//plugins/opencl/cache:kernel",
        "//plugins/opencl/cache:program_cache",
        "//plugins/opencl/driver:stream",
        "//plugins/opencl/kernels:bfloat",
        "//plugins/opencl/plan:constants",
    ],
)

cc_library(
    name = "tuning_file",
    srcs = ["tuning_file.cc"],
    hdrs = ["tuning_file.h"],
    compact = True,
    visibility = [
        "//plugins/opencl:__subpackages__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        "//base:error",
        "//base/os:file_system",
        "//base/os:path",
        "//third_party:json",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "tuning_file_test",
    size = "small",
    srcs = ["tuning_file_test.cc"],
    data = ["testdata/tuning_v1.json"],
    deps = [
        ":tuning_file",
        "//base/os:file_system",
        "//plugins/opencl/cache:test_folder",
        "//third_party:gtest_main",
    ],
)
