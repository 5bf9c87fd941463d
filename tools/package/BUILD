# What ./dev install, ./dev package and the Python wheel hold.

load("//base/os:system.bzl", "LINUX", "WINDOWS")
load("//integrations/onnxruntime:found.bzl", "PROVIDER")
load(":archive.bzl", "quern_archive")
load(":user_test.bzl", "quern_user_test")

exports_files(["pytest_in_wheel.sh"])

LIBRARIES = {
    "//plugins/clvk:quern_clvk": "quern",
    "//plugins/cpu_jit:quern_cpu_jit": "quern",
    "//plugins/opencl:quern_opencl": "quern",
    "//runtime:quern": ".",
} | {library: "." for library in PROVIDER}

RUNTIME = {
    "//:LICENSE": "share/doc/quern",
    "//api:headers": "include/quern",
    "//third_party:THIRD_PARTY_NOTICES": "share/doc/quern",
    "//tools:quern": "bin",
    ":quern-config-version.cmake.in": "lib/cmake/quern",
    ":quern-config.cmake.in": "lib/cmake/quern",
    ":quern.pc.in": "lib/pkgconfig",
}

quern_archive(
    name = "runtime",
    contents = RUNTIME,
    libraries = LIBRARIES,
    visibility = ["//visibility:public"],
)

quern_archive(
    name = "quern",
    testonly = True,
    contents = RUNTIME | {
        "//testing/conformance:quern_conformance": "bin",
        "//third_party:GOOGLETEST_NOTICE": "share/doc/quern",
    },
    libraries = LIBRARIES,
    visibility = ["//:__subpackages__"],
)

quern_user_test(
    name = "installed_test",
    srcs = ["installed_test.py"],
    data = [
        "//examples/c:sources",
        "//examples/plugin:sources",
    ],
    target_compatible_with = LINUX,
)

quern_user_test(
    name = "models_test",
    srcs = ["models_test.py"],
    tags = ["ports"],
    wheel = False,
)

quern_user_test(
    name = "windows_test",
    srcs = ["windows_test.py"],
    data = [
        "//examples/c:sources",
        "//examples/plugin:sources",
    ],
    tags = ["ports"],
    target_compatible_with = WINDOWS,
    wheel = False,
)
