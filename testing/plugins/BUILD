load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/dev:cc.bzl", "UNOPTIMISED")
load("//tools/dev:shared_object.bzl", "quern_shared_object")

package(
    default_testonly = True,
    default_visibility = [
        "//runtime/tests:__pkg__",
        "//testing:__subpackages__",
    ],
)

quern_shared_object(
    name = "libquern_remote.so",
    srcs = ["remote.cc"],
    copts = UNOPTIMISED,
    data = ["//plugins/cpu_jit:libquern_cpu_jit.so"],
    exports = ["quern_plugin_get"],
    deps = ["//api:plugin"],
)

FAULTS = [
    "incomplete",
    "no_entry",
    "no_table",
    "too_new",
    "unresolved",
]

[
    cc_binary(
        name = "faulty/libquern_%s.so" % fault,
        srcs = ["faulty.c"],
        linkshared = True,
        local_defines = [fault.upper()],
        deps = ["//api:plugin"],
    )
    for fault in FAULTS
]

filegroup(
    name = "faulty_plugins",
    srcs = ["faulty/libquern_%s.so" % fault for fault in FAULTS],
)

sh_test(
    name = "conformance_test",
    srcs = ["//testing/conformance:quern_conformance"],
    args = [
        "$(rootpath :libquern_remote.so)",
        "--threads=1",
        "--scale=0.1",
        "--gtest_filter=-*Large*",
        "--gtest_brief=1",
    ],
    data = [
        ":libquern_remote.so",
        "//plugins/cpu_jit:libquern_cpu_jit.so",
    ],
    env = {"QUERN_PLUGIN_PATH": "plugins/cpu_jit"},
)
