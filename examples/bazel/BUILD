# bazel run //:run_model -- /path/to/model.onnx

load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "run_model",
    srcs = ["@quern//examples/c:run_model.c"],
    data = ["@quern//plugins/cpu_jit:libquern_cpu_jit.so"],
    env = {"QUERN_PLUGIN_PATH": "../quern/plugins/cpu_jit"},
    deps = [
        "@quern//api:quern",
        "@quern//runtime:libquern",
    ],
)
