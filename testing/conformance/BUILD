load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/dev:cc.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = ["//testing:__subpackages__"],
)

cc_library(
    name = "case",
    srcs = [
        "case.cc",
        "layers.cc",
    ],
    hdrs = [
        "case.h",
        "layers.h",
    ],
    copts = ["-O1"],
    deps = [
        "//api:plugin",
        "//tools/arrays:array",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    copts = ["-O1"],
    deps = [
        "//tools/arrays:array",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "guarded_memory",
    srcs = ["guarded_memory.cc"],
    hdrs = ["guarded_memory.h"],
    copts = ["-O1"],
    visibility = ["//plugins/cpu_jit/tests:__pkg__"],
    deps = [
        "//api:plugin",
        "//base/os:faults",
        "//base/os:memory",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "reviewer",
    srcs = ["reviewer.cc"],
    hdrs = ["reviewer.h"],
    copts = ["-O1"],
    deps = ["//api:plugin"],
)

cc_library(
    name = "suite",
    srcs = [
        "binding.cc",
        "binding.h",
        "main.cc",
        "suite.cc",
    ],
    hdrs = ["suite.h"],
    copts = ["-O1"],
    deps = [
        ":case",
        ":flags",
        ":guarded_memory",
        ":reviewer",
        "//api:plugin",
        "//base/os:faults",
        "//base/os:library",
        "//base/os:path",
        "//base/os:process",
        "//base/os:program",
        "//third_party:gtest",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "cases",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":case",
        ":reviewer",
        ":suite",
        "//api:composites",
        "//base/ir:graph_abi",
        "//base/ir:operator_table",
    ],
    alwayslink = True,
)

cc_binary(
    name = "quern_conformance",
    linkopts = [
        "-Wl,-rpath,$$ORIGIN/../lib",
        "-Wl,--gc-sections",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":cases",
        "//runtime:libquern",
    ],
)

# Each instruction set has the whole suite, in //plugins/cpu_jit. This much is quick under emulation.
sh_test(
    name = "quick_test",
    srcs = [":quern_conformance"],
    args = [
        "$(rootpath //plugins/cpu_jit:quern_cpu_jit)",
        "--scale=0.1",
        "--threads=2",
        "--strict",
        "--may-decline=Elementwise.CastsOutOfRange,OneBit.SumsPastSixteenBits,Varying.Resize",
        "--gtest_filter=-*Large*",
        "--gtest_brief=1",
    ],
    data = ["//plugins/cpu_jit:quern_cpu_jit"],
    tags = ["ports"],
)
