# The steps, which divide a group's work among threads and call the generated kernels.

load("//base/os:system.bzl", "architecture_source")
load("//tools/dev:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

cc_library(
    name = "sizing",
    srcs = ["sizing.cc"],
    hdrs = ["sizing.h"],
    deps = [
        "//base/ir:extent",
        "//base/ir:window",
        "//plugins/cpu_jit/jit:machine",
    ],
)

cc_library(
    name = "step",
    srcs = ["step.cc"],
    hdrs = [
        "step.h",
        "task_trace.h",
    ],
    deps = [
        ":sizing",
        "//base:backend",
        "//base:error",
        "//base:host",
        "//base/ir:graph",
        "//base/os:float_mode",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "weight_arena",
    srcs = ["weight_arena.cc"],
    hdrs = ["weight_arena.h"],
    deps = [
        "//base:error",
        "//base:host",
        "//base/ir:tensor",
    ],
)

cc_library(
    name = "planner",
    srcs = ["planner.cc"],
    hdrs = ["planner.h"],
    deps = [
        ":step",
        ":weight_arena",
        "//base:host",
        "//base:weight_store",
        "//base/ir:graph",
        "//base/os:file_system",
        "//plugins/common:expression",
        "//plugins/cpu_jit/jit:back_end",
        "//plugins/cpu_jit/jit:code",
        "//plugins/cpu_jit/jit:machine",
        "//plugins/cpu_jit/microkernels",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "byte_table",
    srcs = ["byte_table.cc"],
    hdrs = ["byte_table.h"],
    deps = [
        ":planner",
        "//plugins/cpu_jit/microkernels",
    ],
)

cc_library(
    name = "epilogue",
    srcs = ["epilogue.cc"],
    hdrs = [
        "epilogue.h",
        "prefetcher.h",
    ],
    deps = [
        ":byte_table",
        ":planner",
        "//plugins/common:fusion",
        "//plugins/cpu_jit/microkernels",
    ],
)

cc_library(
    name = "intrinsics",
    srcs = architecture_source("intrinsics"),
    hdrs = ["intrinsics.h"],
    deps = ["//plugins/cpu_jit/jit:machine"],
)

cc_library(
    name = "copy",
    srcs = ["copy.cc"],
    hdrs = ["copy.h"],
    deps = [
        ":epilogue",
        ":intrinsics",
        ":step",
        "//base/ir:tensor",
    ],
)

cc_library(
    name = "gemm",
    srcs = ["gemm.cc"],
    hdrs = ["gemm.h"],
    deps = [
        ":copy",
        ":planner",
        "//plugins/cpu_jit/microkernels",
    ],
)

cc_library(
    name = "amx_gemm",
    srcs = ["amx_gemm.cc"],
    hdrs = ["amx_gemm.h"],
    deps = [
        ":gemm",
        "//plugins/cpu_jit/microkernels",
    ],
)

cc_library(
    name = "bfloat16_gemm",
    srcs = ["bfloat16_gemm.cc"],
    hdrs = ["bfloat16_gemm.h"],
    deps = [
        ":amx_gemm",
        ":gemm",
        "//base/ir:window",
        "//plugins/common:fusion",
        "//plugins/cpu_jit/microkernels",
    ],
)

cc_library(
    name = "product_cost",
    srcs = ["product_cost.cc"],
    hdrs = ["product_cost.h"],
    deps = [
        ":bfloat16_gemm",
        "//base/ir:window",
    ],
)

cc_library(
    name = "bands",
    srcs = ["bands.cc"],
    hdrs = ["bands.h"],
    deps = [
        ":sizing",
        "//base/ir:window",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_library(
    name = "division",
    srcs = ["division.cc"],
    hdrs = ["division.h"],
    deps = [":sizing"],
)

cc_test(
    name = "division_test",
    size = "small",
    srcs = ["division_test.cc"],
    deps = [
        ":division",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "filter",
    srcs = ["filter.cc"],
    hdrs = ["filter.h"],
    deps = [
        ":gemm",
        ":planner",
        "//api:plugin",
        "//base/ir:window",
        "//plugins/common:fusion",
    ],
)

cc_library(
    name = "integer_operands",
    hdrs = ["integer_operands.h"],
    deps = [
        ":planner",
        "//plugins/common:fusion",
    ],
)

cc_library(
    name = "narrow_operands",
    srcs = ["narrow_operands.cc"],
    hdrs = ["narrow_operands.h"],
    deps = [
        "//api:composites",
        "//base/ir:graph",
    ],
)

cc_library(
    name = "depthwise_filter",
    srcs = ["depthwise_filter.cc"],
    hdrs = ["depthwise_filter.h"],
    deps = [
        ":copy",
        ":integer_operands",
        ":planner",
        "//api:plugin",
        "//base/ir:window",
        "//plugins/common:fusion",
    ],
)

cc_library(
    name = "gate_product",
    srcs = ["gate_product.cc"],
    hdrs = ["gate_product.h"],
    deps = [
        ":gemm",
        ":planner",
        "//plugins/common:recurrence",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "lockstep",
    srcs = ["lockstep.cc"],
    hdrs = ["lockstep.h"],
    deps = [
        "//base/os:thread",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

cc_test(
    name = "lockstep_test",
    size = "small",
    srcs = ["lockstep_test.cc"],
    tags = ["tsan"],
    deps = [
        ":lockstep",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "steps",
    srcs = [
        "attention.cc",
        "batched_product.cc",
        "bits/binarizer.h",
        "bits/bit_product.h",
        "bits/convolution.cc",
        "bits/light_steps.cc",
        "bits/look_up_product.cc",
        "bits/popcount_product.cc",
        "conversion.cc",
        "direct_convolution.cc",
        "elementwise.cc",
        "matrices.h",
        "movement.cc",
        "narrow_gather.cc",
        "quantization_of.cc",
        "recurrent.cc",
        "reduction.cc",
        "softmax_totals.h",
        "window.cc",
        "window_row.cc",
        "window_row.h",
        "winograd_convolution.cc",
        "winograd_outliers.cc",
        "winograd_outliers.h",
        "winograd_products.cc",
        "winograd_products.h",
        "winograd_tiles.cc",
        "winograd_tiles.h",
    ],
    hdrs = [
        "conversion.h",
        "steps.h",
    ],
    copts = select({
        "//tools/dev:clang": [],
        "//conditions:default": ["-fvect-cost-model=dynamic"],
    }),
    deps = [
        ":bands",
        ":bfloat16_gemm",
        ":copy",
        ":depthwise_filter",
        ":division",
        ":epilogue",
        ":gate_product",
        ":gemm",
        ":intrinsics",
        ":lockstep",
        ":narrow_operands",
        ":planner",
        ":product_cost",
        ":step",
        "//api:plugin",
        "//base/ir:float16",
        "//base/ir:window",
        "//plugins/common:fusion",
        "//plugins/common:in_place",
        "//plugins/common:winograd",
        "//plugins/cpu_jit/steps/products:table",
    ],
)
