# An execution provider for ONNX Runtime. It uses quern as an application does, through //api.

load("//tools/dev:cc.bzl", "cc_library")
load("//tools/dev:shared_object.bzl", "quern_shared_object")
load(":found.bzl", "NEEDS_ONNXRUNTIME")

cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = [
        "graph.h",
        "ort.h",
    ],
    tags = NEEDS_ONNXRUNTIME,
    deps = [
        "//api:quern_hpp",
        "@onnxruntime_headers//:headers",
    ],
)

cc_library(
    name = "model_writer",
    srcs = [
        "model_writer.cc",
        "weight_files.cc",
    ],
    hdrs = [
        "model_writer.h",
        "weight_files.h",
    ],
    tags = NEEDS_ONNXRUNTIME,
    deps = [
        ":graph",
        "//base:onnx_fields",
        "//base/os:file",
        "//base/os:file_system",
        "//base/os:path",
        "//third_party:protozero",
    ],
)

cc_library(
    name = "hidden_settings",
    srcs = ["hidden_settings.cc"],
    hdrs = ["hidden_settings.h"],
    tags = NEEDS_ONNXRUNTIME,
    deps = [":graph"],
)

cc_library(
    name = "partition",
    srcs = [
        "partition.cc",
        "support.cc",
    ],
    hdrs = [
        "partition.h",
        "support.h",
    ],
    tags = NEEDS_ONNXRUNTIME,
    deps = [
        ":graph",
        ":hidden_settings",
        ":model_writer",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "kernel",
    srcs = [
        "kernel.cc",
        "runner.cc",
        "watchdog.cc",
    ],
    hdrs = [
        "kernel.h",
        "runner.h",
        "session_threads.h",
        "watchdog.h",
    ],
    tags = NEEDS_ONNXRUNTIME,
    deps = [
        ":graph",
        ":model_writer",
        "//base/os:fork",
        "//base/os:memory",
        "//base/os:thread",
    ],
)

cc_library(
    name = "provider",
    srcs = [
        "factory.cc",
        "provider.cc",
        "provider.h",
        "settings.cc",
        "settings.h",
    ],
    tags = NEEDS_ONNXRUNTIME,
    deps = [
        ":hidden_settings",
        ":kernel",
        ":partition",
        "//base/os:process",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)

quern_shared_object(
    name = "libquern_onnxruntime.so",
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    tags = NEEDS_ONNXRUNTIME,
    visibility = ["//visibility:public"],
    exports = [
        "CreateEpFactories",
        "ReleaseEpFactory",
    ],
    deps = [
        ":provider",
        "//runtime:libquern",
    ],
)
