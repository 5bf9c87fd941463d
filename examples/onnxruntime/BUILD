# Outside Bazel: c++ -std=c++20 run_model.cc -I ONNXRUNTIME/include -L ONNXRUNTIME/lib -lonnxruntime

load("@rules_cc//cc:defs.bzl", "cc_library")
load("//integrations/onnxruntime:found.bzl", "NEEDS_ONNXRUNTIME")

# Only compiled. The provider's tests link it against the ONNX Runtime that they have.
cc_library(
    name = "run_model",
    srcs = ["run_model.cc"],
    copts = ["-O1"],
    linkstatic = True,
    tags = NEEDS_ONNXRUNTIME,
    visibility = ["//integrations/onnxruntime:__subpackages__"],
    deps = ["@onnxruntime_headers//:headers"],
)
