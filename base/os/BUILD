# The only code that knows the operating system; ./dev lint keeps system headers out of the rest.
# The headers here include none. A port adds a source beside each NAME_linux.cc or NAME_x86.cc.

load("//tools/dev:cc.bzl", "cc_library", "cc_test")
load(":system.bzl", "system_source")

package(default_visibility = [
    "//base:__subpackages__",
    "//plugins:__subpackages__",
    "//runtime:__subpackages__",
    "//testing:__subpackages__",
])

cc_library(
    name = "amx",
    srcs = ["amx_linux.cc"],
    hdrs = ["amx.h"],
)

cc_library(
    name = "calling_convention",
    srcs = system_source("calling_convention"),
    hdrs = ["calling_convention.h"],
)

cc_library(
    name = "cgroups",
    srcs = ["cgroups.cc"],
    hdrs = ["cgroups.h"],
    visibility = ["//visibility:private"],
    deps = ["@com_google_absl//absl/strings"],
)

cc_library(
    name = "cores",
    srcs = ["cores.cc"],
    hdrs = ["cores.h"],
    visibility = ["//visibility:private"],
    deps = ["@com_google_absl//absl/strings"],
)

cc_library(
    name = "file",
    srcs = ["file_linux.cc"],
    hdrs = ["file.h"],
    deps = [
        ":memory",
        ":posix",
        "//base:error",
    ],
)

cc_library(
    name = "file_system",
    srcs = ["file_system_linux.cc"],
    hdrs = ["file_system.h"],
    deps = [
        ":posix",
        "//base:error",
    ],
)

cc_library(
    name = "float_mode",
    srcs = ["float_mode_x86.cc"],
    hdrs = ["float_mode.h"],
)

cc_library(
    name = "fork",
    srcs = [
        "fork.cc",
        "fork_linux.cc",
    ],
    hdrs = ["fork.h"],
    linkopts = ["-Wl,--wrap=__cxa_guard_" + step for step in [
        "acquire",
        "release",
        "abort",
    ]],
    deps = [":process"],
    alwayslink = True,
)

cc_library(
    name = "library",
    srcs = ["library_linux.cc"],
    hdrs = ["library.h"],
    deps = ["//base:error"],
)

cc_library(
    name = "memory",
    srcs = ["memory_linux.cc"],
    hdrs = ["memory.h"],
    deps = ["//base:error"],
)

cc_library(
    name = "path",
    srcs = ["path_linux.cc"],
    hdrs = ["path.h"],
    deps = [
        ":posix",
        "//base:error",
    ],
)

cc_library(
    name = "posix",
    hdrs = ["posix.h"],
    visibility = ["//visibility:private"],
    deps = ["//base:error"],
)

cc_library(
    name = "process",
    srcs = ["process_linux.cc"],
    hdrs = ["process.h"],
)

cc_library(
    name = "resources",
    srcs = ["resources_linux.cc"],
    hdrs = ["resources.h"],
    deps = [
        ":cgroups",
        ":cores",
    ],
)

cc_library(
    name = "thread",
    srcs = ["thread_linux.cc"],
    hdrs = ["thread.h"],
    deps = ["@com_google_absl//absl/cleanup"],
)

cc_test(
    name = "resources_test",
    size = "small",
    srcs = [
        "cgroups_test.cc",
        "cores_test.cc",
    ],
    deps = [
        ":cgroups",
        ":cores",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "fork_test",
    size = "small",
    srcs = ["fork_test.cc"],
    deps = [
        ":fork",
        "//third_party:gtest_main",
    ],
)
