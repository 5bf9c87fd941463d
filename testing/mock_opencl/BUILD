load("//tools/dev:cc.bzl", "cc_library")
load("//tools/dev:shared_object.bzl", "quern_shared_object")

package(default_testonly = True)

quern_shared_object(
    name = "libmock_icd.so",
    srcs = [
        "driver.cc",
        "mock_opencl.h",
    ],
    exports = [
        "clGetExtensionFunctionAddress",
        "quern_mock_opencl",
    ],
    deps = ["//third_party:opencl_headers"],
)

cc_library(
    name = "mock_opencl",
    srcs = ["mock_opencl.cc"],
    hdrs = ["mock_opencl.h"],
    data = [":libmock_icd.so"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//third_party:gtest",
        "//third_party:opencl_headers",
    ],
)
