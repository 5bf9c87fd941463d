# What walks the table of products, and the stand-in for AMX. None of it is in the plugin.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//base/os:system.bzl", "architecture_source")
load("//tools/dev:cc.bzl", "cc_library", "cc_test")
load("//tools/dev:shared_object.bzl", "quern_shared_object")

package(default_testonly = True)

cc_library(
    name = "tile_unit",
    srcs = ["tile_unit.cc"],
    hdrs = ["tile_unit.h"],
    deps = ["//base:error"],
)

cc_library(
    name = "amx_stand_in",
    srcs = architecture_source("amx_stand_in"),
    hdrs = ["amx_stand_in.h"],
    deps = [
        ":tile_unit",
        "//plugins/cpu_jit/jit:machine",
    ],
)

cc_library(
    name = "samples",
    srcs = [
        "naive_product.cc",
        "samples.cc",
    ],
    hdrs = [
        "naive_product.h",
        "samples.h",
    ],
    copts = ["-O1"],
    deps = [
        "//api:composites",
        "//api:plugin",
        "//base/ir:float16",
        "//base/ir:graph",
        "//base/ir:window",
        "//plugins/cpu_jit/steps/products:table",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "layer_runner",
    srcs = ["layer_runner.cc"],
    hdrs = ["layer_runner.h"],
    copts = ["-O1"],
    deps = [
        "//base:backend",
        "//plugins/cpu_jit:options",
        "//plugins/cpu_jit:plan",
        "//plugins/cpu_jit/steps/products:table",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "products_test",
    size = "medium",
    srcs = [
        "products_test.cc",
        "tile_unit_test.cc",
    ],
    deps = [
        ":amx_stand_in",
        ":layer_runner",
        ":samples",
        ":tile_unit",
        "//testing/conformance:guarded_memory",
        "//third_party:gtest_main",
    ],
)

cc_binary(
    name = "products_bench",
    srcs = ["products_bench.cc"],
    copts = ["-O1"],
    deps = [
        ":layer_runner",
        ":samples",
    ],
)

quern_shared_object(
    name = "libquern_amx.so",
    testonly = True,
    srcs = ["amx_plugin.cc"],
    exports = ["quern_plugin_get"],
    deps = [
        ":amx_stand_in",
        "//base:backend",
        "//plugins/cpu_jit:backend",
        "//plugins/cpu_jit:options",
    ],
)

LAYERS = [
    "BadPixel",
    "Block",
    "Conv",
    "MatMul",
    "Varying",
]

# Winograd, attention, fused layers and changing shapes, none of which products_test has.
[sh_test(
    name = "conformance_%s_test" % name,
    size = "medium",
    srcs = ["//testing/conformance:quern_conformance"],
    args = [
        "$(rootpath %s)" % plugin,
        "--precision=" + precision,
        "--threads=2",
        "--scale=0.5",
        "--gtest_filter=%s-*.Large*" % ":".join([suite + ".*" for suite in suites]),
        "--gtest_brief=1",
    ],
    data = [plugin],
    target_compatible_with = ["@platforms//cpu:x86_64"] if name.startswith("amx") else [],
) for name, plugin, precision, suites in [
    (
        "bf16",
        "//plugins/cpu_jit:libquern_cpu_jit.so",
        "bf16",
        LAYERS + ["Attention"],
    ),
    ("amx_f32", ":libquern_amx.so", "f32", LAYERS),
    (
        "amx_bf16",
        ":libquern_amx.so",
        "bf16",
        [
            "Attention",
            "Block",
        ],
    ),
]]
