# From a graph to launches of the kernels in ../kernels.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "target",
    hdrs = ["target.h"],
    visibility = ["//plugins/opencl:__subpackages__"],
    deps = [
        "//base:error",
        "//base/ir:graph",
        "//plugins/opencl/driver:capabilities",
        "//plugins/opencl/kernels:launch",
    ],
)

cc_library(
    name = "kernel_builder",
    srcs = [
        "expression_source.cc",
        "expression_source.h",
        "kernel_builder.cc",
        "tensor.cc",
    ],
    hdrs = [
        "kernel_builder.h",
        "tensor.h",
    ],
    compact = True,
    deps = [
        ":target",
        "//base/ir:window",
        "//plugins/common:expression",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "tiles",
    srcs = ["tiles.cc"],
    hdrs = [
        "hopper.h",
        "tiles.h",
    ],
    deps = [
        "//base/ir:extent",
        "//base/ir:tensor",
        "//plugins/opencl/driver:capabilities",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "lower",
    srcs = [
        "arithmetic.cc",
        "attention.cc",
        "few_channels.cc",
        "fold.cc",
        "fold.h",
        "gemm.cc",
        "gemm.h",
        "groups.cc",
        "groups.h",
        "half_sums.cc",
        "half_sums.h",
        "indexing.cc",
        "integer_weights.cc",
        "integer_weights.h",
        "integers.cc",
        "layer.h",
        "lines.cc",
        "lower.cc",
        "movement.cc",
        "movement.h",
        "narrow.cc",
        "narrow_weights.cc",
        "narrow_weights.h",
        "noise.cc",
        "normalize.cc",
        "one_bit.cc",
        "operators.cc",
        "operators.h",
        "placement.cc",
        "placement.h",
        "products.cc",
        "recurrent.cc",
        "sampling.cc",
        "selection.cc",
        "sort.cc",
        "sort.h",
        "teams.cc",
        "teams.h",
        "three_parts.cc",
        "three_parts.h",
        "weights.cc",
        "weights.h",
        "window.cc",
        "winograd.cc",
    ],
    hdrs = ["lower.h"],
    compact = True,
    visibility = ["//plugins/opencl:__subpackages__"],
    deps = [
        ":kernel_builder",
        ":target",
        ":tiles",
        "//api:plugin",
        "//base/ir:extent",
        "//base/ir:float16",
        "//base/ir:window",
        "//plugins/common:fusion",
        "//plugins/common:in_place",
        "//plugins/common:recurrence",
        "//plugins/common:winograd",
        "//plugins/opencl/kernels:bfloat",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "test_device",
    testonly = True,
    srcs = ["test_device.cc"],
    hdrs = ["test_device.h"],
    deps = [
        ":lower",
        "//plugins/opencl/cache:program_cache",
        "//plugins/opencl/cache:retarget",
        "//plugins/opencl/driver:device",
        "//plugins/opencl/kernels:sources",
    ],
)

cc_test(
    name = "attention_test",
    size = "medium",
    srcs = ["attention_test.cc"],
    visibility = ["//plugins/opencl/tests:__pkg__"],
    deps = [
        ":lower",
        ":test_device",
        "//third_party:gtest_main",
    ],
)

cc_library(
    name = "footprint",
    srcs = ["footprint.cc"],
    hdrs = ["footprint.h"],
    visibility = ["//plugins/opencl:__pkg__"],
    deps = [
        ":lower",
        ":target",
        "//base/ir:graph",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "half_sums_test",
    size = "small",
    srcs = ["half_sums_test.cc"],
    visibility = ["//plugins/opencl/tests:__pkg__"],
    deps = [
        ":lower",
        ":test_device",
        "//base/ir:float16",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "precision_test",
    size = "medium",
    srcs = ["precision_test.cc"],
    deps = [
        ":kernel_builder",
        ":lower",
        ":test_device",
        "//plugins/opencl/kernels:bfloat",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "variants_test",
    size = "medium",
    srcs = ["variants_test.cc"],
    visibility = ["//plugins/opencl/tests:__pkg__"],
    deps = [
        ":kernel_builder",
        ":lower",
        ":test_device",
        "//base/ir:extent",
        "//third_party:gtest_main",
    ],
)
