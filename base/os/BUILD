# The only code that knows the operating system; ./dev lint keeps system headers out of the rest.
# The headers here include none. A port adds a source beside each NAME_linux.cc or NAME_x86.cc,
# and its system to system.bzl.

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/dev:cc.bzl", "cc_library", "cc_test")
load(":system.bzl", "LINUX", "WINDOWS", "architecture_source", "by_system", "system_source")

package(default_visibility = [
    "//base:__subpackages__",
    "//integrations:__subpackages__",
    "//plugins:__subpackages__",
    "//runtime:__subpackages__",
    "//testing:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "amx",
    srcs = system_source("amx"),
    hdrs = ["amx.h"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
)

cc_library(
    name = "arm64",
    srcs = ["arm64_linux.cc"],
    hdrs = ["arm64.h"],
    target_compatible_with = LINUX + ["@platforms//cpu:aarch64"],
    deps = [
        ":kernel_file",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "caches",
    srcs = ["caches.cc"],
    hdrs = ["caches.h"],
    target_compatible_with = LINUX,
    deps = [
        ":kernel_file",
        ":resources",
        "@com_google_absl//absl/strings",
    ],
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
    target_compatible_with = LINUX,
    visibility = ["//visibility:private"],
    deps = [
        ":kernel_file",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "cores",
    srcs = ["cores.cc"],
    hdrs = ["cores.h"],
    target_compatible_with = LINUX,
    visibility = ["//visibility:private"],
    deps = [
        ":kernel_file",
        "@com_google_absl//absl/strings",
    ],
)

cc_library(
    name = "faults",
    testonly = True,
    srcs = system_source("faults"),
    hdrs = ["faults.h"],
    deps = [":memory"],
)

cc_library(
    name = "file",
    srcs = system_source("file"),
    hdrs = ["file.h"],
    deps = [
        ":file_handle",
        "//base:error",
    ] + by_system(
        linux = [
            ":memory",
            ":posix",
        ],
        windows = [":windows_api"],
    ),
)

cc_library(
    name = "file_handle",
    srcs = system_source("file_handle"),
    hdrs = ["file_handle.h"],
    visibility = ["//visibility:private"],
)

cc_library(
    name = "file_system",
    srcs = system_source("file_system"),
    hdrs = ["file_system.h"],
    deps = ["//base:error"] + by_system(
        linux = [":posix"],
        windows = [
            ":file",
            ":path",
            ":windows_api",
        ],
    ),
)

cc_library(
    name = "float_mode",
    srcs = architecture_source("float_mode"),
    hdrs = ["float_mode.h"],
)

cc_library(
    name = "fork",
    srcs = ["fork.cc"] + system_source("fork"),
    hdrs = ["fork.h"],
    linkopts = by_system(linux = ["-Wl,--wrap=__cxa_guard_" + step for step in [
        "acquire",
        "release",
        "abort",
    ]]),
    deps = [":process"],
    alwayslink = True,
)

cc_library(
    name = "job_limits",
    srcs = ["job_limits_windows.cc"],
    hdrs = ["job_limits.h"],
    target_compatible_with = WINDOWS,
    visibility = ["//visibility:private"],
)

cc_library(
    name = "kernel_file",
    srcs = ["kernel_file.cc"],
    hdrs = ["kernel_file.h"],
    target_compatible_with = LINUX,
    visibility = ["//visibility:private"],
)

cc_library(
    name = "library",
    srcs = system_source("library"),
    hdrs = ["library.h"],
    deps = ["//base:error"] + by_system(
        linux = [":file"],
        windows = [
            ":file_system",
            ":path",
            ":windows_api",
        ],
    ),
)

cc_library(
    name = "memory",
    srcs = system_source("memory"),
    hdrs = ["memory.h"],
    deps = ["//base:error"] + by_system(windows = [":windows_api"]),
)

cc_library(
    name = "path",
    srcs = ["path.cc"] + system_source("path"),
    hdrs = ["path.h"],
    deps = ["//base:error"] + by_system(
        linux = [":posix"],
        windows = [":windows_api"],
    ),
)

cc_library(
    name = "posix",
    hdrs = ["posix.h"],
    visibility = ["//visibility:private"],
    deps = ["//base:error"],
)

cc_library(
    name = "process",
    srcs = system_source("process"),
    hdrs = ["process.h"],
    deps = by_system(windows = [
        ":path",
        ":windows_api",
    ]),
)

cc_library(
    name = "program",
    srcs = system_source("program"),
    hdrs = ["program.h"],
    deps = by_system(windows = [
        ":steady_clock",
        ":windows_api",
    ]),
)

cc_library(
    name = "resources",
    srcs = system_source("resources"),
    hdrs = ["resources.h"],
    deps = by_system(
        linux = [
            ":cgroups",
            ":cores",
        ],
        windows = [":job_limits"],
    ),
)

# quern_shared_object links this and the next into each DLL.
cc_library(
    name = "stay_loaded",
    srcs = ["stay_loaded_windows.cc"],
    target_compatible_with = WINDOWS,
    visibility = ["//visibility:public"],
    alwayslink = True,
)

cc_library(
    name = "steady_clock",
    srcs = ["steady_clock_windows.cc"],
    linkopts = ["-Wl,--wrap=_ZNSt6chrono3_V212steady_clock3nowEv"],
    target_compatible_with = WINDOWS,
    visibility = ["//visibility:public"],
    alwayslink = True,
)

cc_library(
    name = "thread",
    srcs = system_source("thread") + architecture_source("thread"),
    hdrs = ["thread.h"],
    linkopts = by_system(windows = ["-lsynchronization"]),
    deps = by_system(
        linux = ["@com_google_absl//absl/cleanup"],
        windows = [":windows_api"],
    ),
)

cc_library(
    name = "unwinding",
    srcs = system_source("unwinding"),
    hdrs = ["unwinding.h"],
    deps = ["//base:error"],
)

cc_library(
    name = "windows_api",
    srcs = ["windows_api.cc"],
    hdrs = ["windows_api.h"],
    target_compatible_with = WINDOWS,
    visibility = ["//visibility:private"],
    deps = [
        ":file_handle",
        "//base:error",
        "@com_google_absl//absl/strings",
    ],
)

cc_test(
    name = "arm64_test",
    size = "small",
    srcs = ["arm64_test.cc"],
    tags = ["ports"],
    deps = [
        ":arm64",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "resources_test",
    size = "small",
    srcs = [
        "caches_test.cc",
        "cgroups_test.cc",
        "cores_test.cc",
    ],
    deps = [
        ":caches",
        ":cgroups",
        ":cores",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "fork_test",
    size = "small",
    srcs = ["fork_test.cc"],
    target_compatible_with = LINUX,
    deps = [
        ":fork",
        "//third_party:gtest_main",
    ],
)

cc_test(
    name = "system_test",
    size = "small",
    srcs = [
        "file_system_test.cc",
        "thread_test.cc",
    ] + by_system(windows = ["windows_test.cc"]),
    data = by_system(windows = [":unloading.dll"]),
    tags = ["ports"],
    deps = [
        ":file",
        ":file_system",
        ":path",
        ":thread",
        "//third_party:gtest_main",
        "@com_google_absl//absl/strings",
    ] + by_system(windows = [
        ":job_limits",
        ":library",
        ":memory",
        ":process",
        ":resources",
        ":steady_clock",
        ":windows_api",
    ]),
)

cc_binary(
    name = "unloading.dll",
    testonly = True,
    srcs = ["test_unloading_windows.cc"],
    linkshared = True,
    target_compatible_with = WINDOWS,
)
