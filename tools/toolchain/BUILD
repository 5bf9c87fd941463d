# The platforms that quern is released for. `--config=NAME` builds for one, and tests there.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files([
    "qemu.sh",
    "wine.sh",
])

filegroup(
    name = "emulators",
    srcs = glob(["*.sh"]),
)

cc_library(
    name = "lean_runtime",
    srcs = ["lean_runtime.cc"],
    alwayslink = True,
)

platform(
    name = "linux-x86_64",
    constraint_values = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
)

platform(
    name = "linux-aarch64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)

platform(
    name = "windows-x86_64",
    constraint_values = [
        "@platforms//cpu:x86_64",
        "@platforms//os:windows",
    ],
)

config_setting(
    name = "emulates_aarch64",
    values = {"platform_suffix": "linux-aarch64"},
)
