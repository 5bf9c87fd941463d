load("//tools/dev:cc.bzl", "cc_library", "cc_test")
load("//tools/dev:shared_object.bzl", "quern_shared_object")

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = [
        "//plugins/cpu_jit/tests:__pkg__",
        "//runtime/engine:__pkg__",
    ],
    deps = ["//base:option"],
)

cc_library(
    name = "dispatch",
    srcs = ["dispatch.cc"],
    hdrs = ["dispatch.h"],
    deps = [
        "//api:composites",
        "//api:plugin",
        "//base/ir:operator_table",
        "//base/ir:window",
        "//plugins/common:fusion",
        "//plugins/common:in_place",
        "//plugins/common:recurrence",
        "//plugins/cpu_jit/steps",
        "//plugins/cpu_jit/steps:depthwise_filter",
        "//plugins/cpu_jit/steps:epilogue",
        "//plugins/cpu_jit/steps:narrow_operands",
        "//plugins/cpu_jit/steps/portable",
    ],
)

cc_library(
    name = "chains",
    srcs = ["chains.cc"],
    hdrs = ["chains.h"],
    deps = [
        ":dispatch",
        "//api:composites",
        "//api:plugin",
        "//base/ir:window",
        "//plugins/cpu_jit/steps",
        "//plugins/cpu_jit/steps:epilogue",
        "//plugins/cpu_jit/steps/portable",
    ],
)

cc_library(
    name = "denormals",
    srcs = ["denormals.cc"],
    hdrs = ["denormals.h"],
    deps = [
        "//api:composites",
        "//api:plugin",
        "//base/ir:graph",
    ],
)

cc_test(
    name = "denormals_test",
    size = "small",
    srcs = ["denormals_test.cc"],
    deps = [
        ":denormals",
        "//api:plugin",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    visibility = ["//plugins/cpu_jit/tests:__pkg__"],
    deps = [
        ":chains",
        ":denormals",
        ":dispatch",
        ":options",
        "//base:backend",
        "//base:scratchpad",
        "//plugins/cpu_jit/steps:planner",
    ],
)

cc_library(
    name = "backend",
    hdrs = ["backend.h"],
    visibility = ["//plugins/cpu_jit/tests:__pkg__"],
    deps = [
        ":dispatch",
        ":options",
        ":plan",
        "//base:backend",
    ],
)

quern_shared_object(
    name = "libquern_cpu_jit.so",
    srcs = ["plugin.cc"],
    visibility = ["//visibility:public"],
    exports = ["quern_plugin_get"],
    deps = [
        ":backend",
        ":options",
        "//base:backend",
        "//base/os:process",
        "//plugins/cpu_jit/jit:machine",
    ],
)

# A processor that lacks one of these instruction sets runs its best again.
[sh_test(
    name = "conformance_%s_test" % isa,
    size = "medium",
    srcs = ["//testing/conformance:quern_conformance"],
    args = [
        "$(rootpath :libquern_cpu_jit.so)",
        "--max-cpu-isa=" + isa,
        "--threads=%d" % threads,
        "--strict",
        "--may-decline=Elementwise.CastsOutOfRange,OneBit.SumsPastSixteenBits,Varying.Resize",
        "--gtest_brief=1",
    ],
    data = [":libquern_cpu_jit.so"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
) for isa, threads in [
    ("sse4.2", 2),
    ("avx2", 3),
    ("avx512-bf16", 1),
]]

# Features that only products of bytes use, and their absence at the full width.
[sh_test(
    name = "quantised_%s_test" % isa,
    size = "small",
    srcs = ["//testing/conformance:quern_conformance"],
    args = [
        "$(rootpath :libquern_cpu_jit.so)",
        "--max-cpu-isa=" + isa,
        "--threads=2",
        "--strict",
        "--gtest_filter=Quantised.*",
        "--gtest_brief=1",
    ],
    data = [":libquern_cpu_jit.so"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
) for isa in [
    "avx2-vnni",
    "avx512",
]]

# Arm's instruction sets differ only in their products. //testing/conformance:quick_test has the best
# one's at f32. The emulator is told to be a processor that has no more than the cap allows.
[sh_test(
    name = "products_%s_test" % isa,
    size = "small",
    srcs = ["//testing/conformance:quern_conformance"],
    args = [
        "$(rootpath :libquern_cpu_jit.so)",
        "--max-cpu-isa=" + isa,
        "--precision=" + precision,
        "--threads=2",
        "--scale=0.2",
        "--strict",
        "--gtest_filter=%s-*.Large*" % suites,
        "--gtest_brief=1",
    ],
    data = [":libquern_cpu_jit.so"],
    env = {"QEMU_CPU": processor},
    tags = ["ports"],
    target_compatible_with = ["@platforms//cpu:aarch64"],
) for isa, processor, precision, suites in [
    ("neon", "cortex-a53", "f32", "Quantised.*:Narrow.*"),
    ("neon-dot", "neoverse-n1", "f32", "Quantised.*"),
    ("neon-i8mm", "neoverse-v1", "bf16", "Conv.*:MatMul.*:Attention.*"),
]]
