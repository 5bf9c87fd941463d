load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/opencl:__subpackages__"])

cc_library(
    name = "binary_archive",
    srcs = ["binary_archive.cc"],
    hdrs = ["binary_archive.h"],
    visibility = [
        "//plugins/opencl:__subpackages__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        ":fingerprint",
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    deps = [
        ":binary_archive",
        "//base:error",
        "//base/os:file_system",
        "//base/os:path",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "fingerprint",
    srcs = ["fingerprint.cc"],
    hdrs = ["fingerprint.h"],
    visibility = [
        "//plugins/clvk:__pkg__",
        "//plugins/opencl:__subpackages__",
        "//testing/fuzz:__pkg__",
    ],
    deps = [
        "//third_party:xxhash",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "kernel",
    srcs = ["kernel.cc"],
    hdrs = ["kernel.h"],
    deps = [
        ":program_cache",
        "//base:error",
        "//plugins/opencl/kernels:launch",
        "//plugins/opencl/kernels:sources",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "program_cache",
    srcs = ["program_cache.cc"],
    hdrs = ["program_cache.h"],
    deps = [
        ":binary_archive",
        ":disk_cache",
        ":fingerprint",
        ":retarget",
        "//base:error",
        "//base/os:file_system",
        "//plugins/opencl/driver:context",
        "//plugins/opencl/kernels:sources",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "test_folder",
    testonly = True,
    hdrs = ["test_folder.h"],
    deps = [
        "//base/os:file_system",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "binary_archive_test",
    size = "small",
    srcs = ["binary_archive_test.cc"],
    data = ["testdata/binaries_v1.bin"],
    deps = [
        ":binary_archive",
        "//base/os:file_system",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "disk_cache_test",
    size = "small",
    srcs = ["disk_cache_test.cc"],
    deps = [
        ":disk_cache",
        ":test_folder",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "retarget",
    srcs = ["retarget.cc"],
    hdrs = ["retarget.h"],
    deps = [
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "retarget_test",
    size = "small",
    srcs = ["retarget_test.cc"],
    deps = [
        ":retarget",
        "//third_party:gtest_main",
    ],
)
