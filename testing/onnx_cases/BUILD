load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_testonly = True)

PLUGINS = [
    "//plugins/cpu_jit:libquern_cpu_jit.so",
    "//plugins/opencl:libquern_opencl.so",
]

FINDS_PLUGINS = {"QUERN_PLUGIN_PATH": "plugins/cpu_jit:plugins/opencl"}

cc_library(
    name = "example",
    srcs = ["example.cc"],
    hdrs = ["example.h"],
    copts = ["-O1"],
    data = ["examples.txt"],
    visibility = ["//testing:__subpackages__"],
    deps = [
        "//runtime/onnx:test_writer",
        "//tools/arrays:formats",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "examples_test",
    size = "small",
    srcs = ["examples_test.cc"],
    data = PLUGINS + ["//:documents"],
    env = FINDS_PLUGINS,
    deps = [
        ":example",
        "//runtime:libquern",
        "//runtime/compiler/lower",
        "//third_party:gtest_main",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "cpu_test",
    srcs = [
        "folder_test.cc",
        "scope.cc",
        "scope.h",
    ],
    data = PLUGINS[:1],
    env = FINDS_PLUGINS,
    deps = [
        "//base:onnx_fields",
        "//runtime:libquern",
        "//testing/conformance:flags",
        "//third_party:gtest",
        "//third_party:protozero",
        "//tools/arrays:formats",
        "@com_google_absl//absl/strings",
    ],
)

# A driver that emulates a GPU takes long to build kernels, hence the sample.
sh_test(
    name = "opencl_test",
    size = "large",
    srcs = [":cpu_test"],
    args = [
        "--target=opencl",
        "--no-disk-cache",
        "--every=20",
    ],
    data = PLUGINS,
    env = FINDS_PLUGINS,
)
