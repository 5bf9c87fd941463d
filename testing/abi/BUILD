load("//tools/package:user_test.bzl", "quern_user_test")

quern_user_test(
    name = "abi_test",
    srcs = ["abi_test.py"],
    data = [
        "surface.sh",
    ] + glob(["v1*/**"]),
)
