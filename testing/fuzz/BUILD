load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_testonly = True)

CPU_JIT = "//plugins/cpu_jit:libquern_cpu_jit.so"

FINDS_PLUGINS = {"QUERN_PLUGIN_PATH": "plugins/cpu_jit:plugins/opencl"}

cc_test(
    name = "cpu_graphs_test",
    srcs = [
        "free_axes_test.cc",
        "random_graphs_test.cc",
    ],
    data = [CPU_JIT],
    env = FINDS_PLUGINS,
    deps = [
        "//api:plugin",
        "//runtime:libquern",
        "//testing/conformance:case",
        "//testing/conformance:suite",
        "@com_google_absl//absl/strings",
    ],
)

sh_test(
    name = "opencl_graphs_test",
    srcs = [":cpu_graphs_test"],
    args = [
        "--target=opencl",
        "--no-disk-cache",
        "--scale=0.01",
    ],
    data = [
        CPU_JIT,
        "//plugins/opencl:libquern_opencl.so",
    ],
    env = FINDS_PLUGINS,
)

cc_library(
    name = "targets",
    srcs = [
        "caller_targets.cc",
        "mutate.cc",
        "onnx_target.cc",
        "opencl_targets.cc",
    ],
    hdrs = [
        "mutate.h",
        "targets.h",
    ],
    copts = ["-O1"],
    deps = [
        "//plugins/opencl/cache:binary_archive",
        "//plugins/opencl/cache:fingerprint",
        "//plugins/opencl/tuning:tuning_file",
        "//runtime:libquern",
        "//runtime/onnx:test_writer",
        "//testing/onnx_cases:example",
        "//third_party:protozero",
        "//tools/arrays:formats",
        "//tools/arrays:orientation",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "targets_test",
    srcs = ["targets_test.cc"],
    data = [CPU_JIT],
    env = FINDS_PLUGINS,
    deps = [
        ":targets",
        "//third_party:gtest_main",
    ],
)

# Needs --config=fuzz.
cc_binary(
    name = "fuzzer",
    srcs = ["fuzzer.cc"],
    data = [CPU_JIT],
    env = FINDS_PLUGINS,
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [
        ":targets",
        "@com_google_absl//absl/strings",
    ],
)
