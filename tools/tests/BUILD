load("//tools/package:user_test.bzl", "quern_user_test")

quern_user_test(
    name = "command_test",
    srcs = glob(["*_test.py"]),
    data = [
        "conftest.py",
        "harness.py",
        "//examples/c:sources",
    ],
)
