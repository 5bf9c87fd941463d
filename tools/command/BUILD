# The parts of //tools:quern.

load("@rules_cc//cc:defs.bzl", plain_cc_library = "cc_library")
load("//tools/dev:cc.bzl", "cc_library")

package(default_visibility = ["//tools:__pkg__"])

cc_library(
    name = "text",
    srcs = [
        "labels.cc",
        "text.cc",
    ],
    hdrs = [
        "labels.h",
        "text.h",
    ],
    deps = [
        "//tools/arrays:formats",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "session",
    srcs = [
        "inputs.cc",
        "session.cc",
    ],
    hdrs = [
        "inputs.h",
        "request.h",
        "session.h",
    ],
    deps = [
        ":text",
        "//base/os:file_system",
        "//tools/arrays:formats",
        "//tools/arrays:image",
        "@com_google_absl//absl/strings",
    ],
)

plain_cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        ":session",
        "//third_party:json",
    ],
)

cc_library(
    name = "commands",
    srcs = [
        "bench.cc",
        "devices.cc",
        "dot.cc",
        "dot.h",
        "inspect.cc",
        "profile.cc",
        "profile.h",
        "run.cc",
        "tune.cc",
        "verify.cc",
    ],
    hdrs = ["commands.h"],
    deps = [
        ":json",
        ":session",
        ":text",
        "//base/os:path",
        "//base/os:program",
        "//tools/arrays:formats",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

plain_cc_library(
    name = "main",
    srcs = [
        "command_line.cc",
        "command_line.h",
        "main.cc",
    ],
    deps = [
        ":commands",
        "//base/os:program",
        "//third_party:cli11",
        "@com_google_absl//absl/strings",
    ],
    alwayslink = True,
)
