# What ./dev install, ./dev package and the Python wheel hold.

load("//integrations/onnxruntime:found.bzl", "PROVIDER")
load(":archive.bzl", "quern_archive")
load(":user_test.bzl", "quern_user_test")

exports_files(["pytest_in_wheel.sh"])

# Debian's packages whose code is compiled into quern.
COMPILED_IN = [
    "libcli11-dev",
    "libprotozero-dev",
    "libstb-dev",
    "libxbyak-dev",
    "libxxhash-dev",
    "nlohmann-json3-dev",
    "opencl-c-headers",
]

# Its headers come without the licence's text.
ONNXRUNTIME_NOTICE = """echo; echo '==== ONNX Runtime'; echo 'Copyright (c) Microsoft Corporation.'
echo 'Under the MIT (Expat) licence, whose text stands above for nlohmann-json3-dev.'"""

genrule(
    name = "notices",
    srcs = ["@com_google_absl//:LICENSE"],
    outs = ["THIRD_PARTY_NOTICES"],
    cmd = "(echo '==== Abseil'; cat $<; %s) >$@" % "; ".join([
        "echo; echo '==== {0}'; cat /usr/share/doc/{0}/copyright".format(package)
        for package in COMPILED_IN
    ] + [ONNXRUNTIME_NOTICE for _ in PROVIDER]),
)

genrule(
    name = "googletest_notice",
    outs = ["GOOGLETEST_NOTICE"],
    cmd = "cp /usr/share/doc/libgtest-dev/copyright $@",
)

RUNTIME = {
    "//:LICENSE": "share/doc/quern",
    "//api:headers": "include/quern",
    "//plugins/clvk:libquern_clvk.so": "lib/quern",
    "//plugins/cpu_jit:libquern_cpu_jit.so": "lib/quern",
    "//plugins/opencl:libquern_opencl.so": "lib/quern",
    "//runtime:libquern.so.1": "lib",
    "//tools:quern": "bin",
    ":THIRD_PARTY_NOTICES": "share/doc/quern",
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
        ":GOOGLETEST_NOTICE": "share/doc/quern",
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
