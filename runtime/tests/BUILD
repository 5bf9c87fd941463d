load("//base/os:system.bzl", "architecture_source")
load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_testonly = True)

PLUGINS = {"QUERN_PLUGIN_PATH": "plugins/cpu_jit"}

cc_library(
    name = "harness",
    srcs = [
        "harness.cc",
        "models.cc",
    ],
    hdrs = [
        "harness.h",
        "models.h",
    ],
    copts = ["-O1"],
    data = [
        "//plugins/cpu_jit:libquern_cpu_jit.so",
        "//testing/plugins:libquern_remote.so",
    ],
    deps = [
        "//api:quern_hpp",
        "//runtime:libquern",
        "//runtime/onnx:test_writer",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "meter",
    srcs = ["meter.cc"],
    hdrs = ["meter.h"],
    target_compatible_with = ["@platforms//cpu:x86_64"],  # For the way it counts system calls.
    alwayslink = True,
)

cc_test(
    name = "api_test",
    srcs = [
        "bindings_test.cc",
        "control_flow_test.cc",
        "devices_test.cc",
        "fourier_test.cc",
        "free_axes_test.cc",
        "primitives_test.cc",
        "random_test.cc",
        "realtime_test.cc",
        "scan_test.cc",
        "sequences_test.cc",
    ],
    data = [
        "//:documents",
        "//testing/plugins:faulty_plugins",
    ],
    env = PLUGINS,
    deps = [
        ":harness",
        ":meter",
    ],
)

cc_test(
    name = "faults_test",
    srcs = ["faults_test.cc"],
    env = PLUGINS,
    deps = [
        ":harness",
        ":meter",
    ],
)

cc_test(
    name = "threads_test",
    srcs = [
        "cancellation_test.cc",
        "gate.h",
        "threads_test.cc",
    ],
    env = PLUGINS,
    tags = ["tsan"],
    deps = [":harness"],
)

genrule(
    name = "comma_locale",
    outs = ["comma/LC_" + category for category in (
        "ADDRESS COLLATE CTYPE IDENTIFICATION MEASUREMENT MESSAGES/SYS_LC_MESSAGES MONETARY " +
        "NAME NUMERIC PAPER TELEPHONE TIME"
    ).split(" ")],
    cmd = "localedef -i de_DE -f ISO-8859-1 $(RULEDIR)/comma",
)

cc_test(
    name = "float_mode_test",
    srcs = [
        "float_mode_test.cc",
        "float_register.h",
    ] + architecture_source("float_register"),
    env = PLUGINS,
    deps = [":harness"],
)

cc_test(
    name = "host_test",
    srcs = [
        "fork_test.cc",
        "host_test.cc",
    ],
    data = [
        ":comma_locale",
        "//runtime:libquern.so",
    ],
    env = PLUGINS,
    deps = [
        ":harness",
        ":meter",
        "@com_google_absl//absl/debugging:leak_check",
    ],
)
