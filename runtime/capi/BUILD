load("//tools/dev:cc.bzl", "cc_library")

cc_library(
    name = "background_thread",
    srcs = ["background_thread.cc"],
    hdrs = ["background_thread.h"],
    deps = [
        "//base/os:process",
        "//base/os:thread",
    ],
)

cc_library(
    name = "model_builder",
    srcs = [
        "attribute_text.cc",
        "model_builder.cc",
    ],
    hdrs = [
        "attribute_text.h",
        "model_builder.h",
    ],
    deps = [
        "//runtime/compiler/lower",
        "//runtime/onnx:model",
        "//runtime/onnx:opsets",
    ],
)

cc_library(
    name = "capi",
    srcs = [
        "builder.cc",
        "engine.cc",
        "graph.cc",
        "handles.cc",
        "handles.h",
        "instance.cc",
    ],
    visibility = ["//runtime:__pkg__"],
    deps = [
        ":background_thread",
        ":model_builder",
        "//base/os:float_mode",
        "//base/os:fork",
        "//base/os:process",
        "//runtime/executor:instance",
        "//runtime/onnx:load",
    ],
    alwayslink = True,
)
