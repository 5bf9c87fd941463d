# The products of activations and weights, by their types and the instructions that multiply them.

load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//plugins/cpu_jit:__subpackages__"])

VECTORIZE = select({
    "//tools/dev:clang": [],
    "//conditions:default": ["-fvect-cost-model=dynamic"],
})

cc_library(
    name = "weight_product",
    hdrs = ["weight_product.h"],
    deps = [
        "//base/ir:window",
        "//plugins/common:fusion",
        "//plugins/cpu_jit/steps:copy",
        "//plugins/cpu_jit/steps:epilogue",
        "//plugins/cpu_jit/steps:gemm",
        "//plugins/cpu_jit/steps:planner",
    ],
)

cc_library(
    name = "integer_filter",
    srcs = ["integer_filter.cc"],
    hdrs = ["integer_filter.h"],
    copts = VECTORIZE,
    deps = [
        ":weight_product",
        "//api:composites",
        "//plugins/cpu_jit/steps:integer_operands",
    ],
)

cc_library(
    name = "narrow_filter",
    srcs = ["narrow_filter.cc"],
    hdrs = ["narrow_filter.h"],
    copts = VECTORIZE,
    deps = [
        ":weight_product",
        "//plugins/cpu_jit/steps:narrow_operands",
    ],
)

cc_library(
    name = "table",
    srcs = [
        "bfloat16_product.cc",
        "float_product.cc",
        "integer_product.cc",
        "quantizing_product.cc",
        "table.cc",
        "widening_product.cc",
    ],
    hdrs = ["table.h"],
    copts = VECTORIZE,
    deps = [
        ":integer_filter",
        ":narrow_filter",
        ":weight_product",
        "//api:plugin",
        "//plugins/cpu_jit/steps:amx_gemm",
        "//plugins/cpu_jit/steps:bfloat16_gemm",
        "//plugins/cpu_jit/steps:filter",
        "//plugins/cpu_jit/steps:product_cost",
    ],
)
