load("@rules_cc//cc:defs.bzl", "cc_binary")

filegroup(
    name = "models",
    srcs = glob(["*.onnx"]),
    visibility = ["//:__subpackages__"],
)

cc_binary(
    name = "demo",
    srcs = ["demo.cc"],
    deps = [
        "//api:quern_hpp",
        "//runtime:libquern",
    ],
)
