load("//tools/dev:cc.bzl", "cc_test")

PLUGIN = "//plugins/opencl:libquern_opencl.so"

CONFORMANCE = [
    "$(rootpath %s)" % PLUGIN,
    "--strict",
    "--may-decline=Varying.Resize",
    "--no-disk-cache",
    "--scale=0",
]

LINES = [
    "LargeSum.Reductions",
    "Normalize.LargeMean",
    "Softmax.AnyAxes",
]

BARRIERS_IN_LOOPS = [
    "Conv.Pointwise",
    "Operators.OneOfEach",
    "Recurrent.AlikeButForParameters",
]

FAMILIES = [
    "Block.Attention",
    "Conv.AnyWindow",
    "Conv.Depthwise",
    "Elementwise.CastsOutOfRange",
    "OneBit.ConvToFloats",
    "Recurrent.AlikeButForParameters",
]

cc_test(
    name = "engine_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [
        "//plugins/clvk:libquern_clvk.so",
        "//plugins/cpu_jit:libquern_cpu_jit.so",
        "//plugins/opencl:libquern_opencl.so",
    ],
    env = {
        # PoCL then builds a third as long. These tests are of the host's side.
        "POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable",
        "POCL_WORK_GROUP_SPECIALIZATION": "0",
        "QUERN_PLUGIN_PATH": "plugins/cpu_jit:plugins/opencl:plugins/clvk",
    },
    deps = [
        "//api:opencl",
        "//api:quern_hpp",
        "//runtime:libquern",
        "//testing/mock_opencl",
        "//third_party:gtest_main",
        "//third_party:json",
    ],
)

# PoCL takes a second or more for each kernel, so it runs a sample. Oclgrind builds quickly.
sh_test(
    name = "conformance_test",
    srcs = ["//testing/conformance:quern_conformance"],
    args = CONFORMANCE + ["--gtest_filter=" + ":".join([
        "Block.Encoder",
        "Block.UNetLevel",
        "Conv.Depthwise",
        "Elementwise.Chains",
        "Gather.*",
        "OneBit.Chain",
        "Pool.AverageOfNothingButPadding",
        "Recurrent.LargeLayers",
        "Varying.BatchedProduct",
        "Varying.Convolution",
        "Varying.NumbersFromShapes",
        "Varying.UpdateSlice*",
    ])],
    data = [PLUGIN],
)

# Two more compilers, on the kernels that drivers have got wrong and on one of each other family.
[
    sh_test(
        name = "%s_%s_tiles_test" % (driver, tiles),
        srcs = ["//testing/opencl_drivers:on_driver.sh"],
        args = [
            variable,
            tiles,
            "$(rootpath //testing/conformance:quern_conformance)",
            "--gtest_filter=" + ":".join(tests),
        ] + CONFORMANCE,
        data = [
            PLUGIN,
            "//testing/conformance:quern_conformance",
            "//testing/opencl_drivers:libgpu_layer.so",
        ],
    )
    for driver, variable, tiles, tests in [
        (
            "pocl7",
            "QUERN_POCL7",
            "cpu",
            LINES + ["OneBit.Dense"],
        ),
        (
            "pocl7",
            "QUERN_POCL7",
            "gpu",
            LINES + BARRIERS_IN_LOOPS,
        ),
        (
            "intel",
            "QUERN_INTEL_OPENCL",
            "cpu",
            LINES + FAMILIES + ["LargeSum.*"],
        ),
        (
            "intel",
            "QUERN_INTEL_OPENCL",
            "gpu",
            LINES + FAMILIES + [
                "LargeSum.Conv",
                "Narrow.VaryingRows",
                "Operators.OneOfEach",
                "Quantised.Conv",
            ],
        ),
    ]
]

# Of the drivers for CPUs, Intel's has cl_khr_fp16.
sh_test(
    name = "intel_half_sums_test",
    srcs = ["//testing/opencl_drivers:on_driver.sh"],
    args = [
        "QUERN_INTEL_OPENCL",
        "cpu",
        "$(rootpath //plugins/opencl/steps:half_sums_test)",
    ],
    data = ["//plugins/opencl/steps:half_sums_test"],
)

sh_test(
    name = "intel_half_sums_conformance_test",
    srcs = ["//testing/opencl_drivers:on_driver.sh"],
    args = [
        "QUERN_INTEL_OPENCL",
        "gpu",
        "$(rootpath //testing/conformance:quern_conformance)",
        "--gtest_filter=Conv.AnyWindow:Conv.Grouped",
        "--precision=f16",
        "--half-sums",
    ] + CONFORMANCE,
    data = [
        PLUGIN,
        "//testing/conformance:quern_conformance",
        "//testing/opencl_drivers:libgpu_layer.so",
    ],
)

sh_test(
    name = "oclgrind_test",
    srcs = ["under_oclgrind.sh"],
    args = ["$(rootpath //testing/conformance:quern_conformance)"] + CONFORMANCE + [
        "--gtest_filter=-" + ":".join([
            "*Large*",
            "*Varying*",
            "Block.*",
            "Elementwise.Unary",
            "Graph.*",
            "Recurrent.Long*",
            # These take long, and run no kernel that the others leave out.
            "Narrow.*Quantize*",
            "Narrow.Convolution",
            "Narrow.InvertedResidual",
            "Qdq.*",
            "Quantised.Extremes",
            "Quantised.QuantizationOfALayer",
            "Quantised.SevenBitWeights",
            "Quantised.SplitAndJoined",
        ]),
    ],
    data = [
        PLUGIN,
        "//testing/conformance:quern_conformance",
    ],
)

# Work-items that share a line or a list. Oclgrind cannot build on two threads at once.
sh_test(
    name = "oclgrind_gpu_tiles_test",
    srcs = ["under_oclgrind.sh"],
    args = ["$(rootpath //testing/conformance:quern_conformance)"] + CONFORMANCE + [
        "--gtest_filter=Operators.OneOfEach:Narrow.LongSums",
        "--threads=1",
    ],
    data = [
        PLUGIN,
        "//testing/conformance:quern_conformance",
        "//testing/opencl_drivers:libgpu_layer.so",
    ],
    env = {"OPENCL_LAYERS": "$(rootpath //testing/opencl_drivers:libgpu_layer.so)"},
)

sh_test(
    name = "oclgrind_variants_test",
    srcs = ["under_oclgrind.sh"],
    args = [
        "$(rootpath //plugins/opencl/steps:variants_test)",
        "--gtest_filter=*Blocks:*Strips:*Teams*",
    ],
    data = ["//plugins/opencl/steps:variants_test"],
)

sh_test(
    name = "oclgrind_attention_test",
    srcs = ["under_oclgrind.sh"],
    args = [
        "$(rootpath //plugins/opencl/steps:attention_test)",
        "--gtest_filter=*Band/0:*Softcap/0:*Split*/0",
    ],
    data = ["//plugins/opencl/steps:attention_test"],
)
