# What ./dev install, ./dev package and the Python wheel hold.

load("//integrations/onnxruntime:found.bzl", "PROVIDER")
load(":archive.bzl", "quern_archive")
load(":user_test.bzl", "quern_user_test")

exports_files(["pytest_in_wheel.sh"])

RUNTIME = {
    "//:LICENSE": "share/doc/quern",
    "//api:headers": "include/quern",
    "//plugins/clvk:libquern_clvk.so": "lib/quern",
    "//plugins/cpu_jit:libquern_cpu_jit.so": "lib/quern",
    "//plugins/opencl:libquern_opencl.so": "lib/quern",
    "//runtime:libquern.so.1": "lib",
    "//tools:quern": "bin",
    "//third_party:THIRD_PARTY_NOTICES": "share/doc/quern",
    ":quern-config-version.cmake.in": "lib/cmake/quern",
    ":quern-config.cmake": "lib/cmake/quern",
    ":quern.pc.in": "lib/pkgconfig",
} | {library: "lib" for library in PROVIDER}

quern_archive(
    name = "runtime.tar.gz",
    contents = RUNTIME,
    visibility = ["//visibility:public"],
)

quern_archive(
    name = "quern.tar.gz",
    testonly = True,
    contents = RUNTIME | {
        "//testing/conformance:quern_conformance": "bin",
        "//third_party:GOOGLETEST_NOTICE": "share/doc/quern",
    },
    visibility = ["//:__subpackages__"],
)

quern_user_test(
    name = "installed_test",
    srcs = ["installed_test.py"],
    data = [
        "//examples/c:sources",
        "//examples/plugin:sources",
    ],
)
