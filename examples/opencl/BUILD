load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "custom_operator",
    size = "small",
    srcs = ["custom_operator.c"],
    args = ["$(rootpath posterize.onnx)"],
    data = [
        "posterize.onnx",
        "//plugins/opencl:libquern_opencl.so",
    ],
    env = {"QUERN_PLUGIN_PATH": "plugins/opencl"},
    deps = [
        "//api:opencl",
        "//runtime:libquern",
    ],
)
