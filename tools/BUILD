load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "quern",
    linkopts = [
        "-Wl,-rpath,$$ORIGIN/../lib",
        "-Wl,--gc-sections",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//runtime:libquern",
        "//tools/command:main",
    ],
)
