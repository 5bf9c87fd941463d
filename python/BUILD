load("//tools/package:user_test.bzl", "quern_user_test")

filegroup(
    name = "sources",
    srcs = ["build_hook.py"] + glob([
        "quern/**/*.py",
        "quern/*.typed",
    ]),
    visibility = ["//:__subpackages__"],
)

quern_user_test(
    name = "package_test",
    timeout = "long",  # Under QEMU it takes seven minutes.
    srcs = glob(["tests/test_*.py"]),
    data = [
        "tests/conftest.py",
        "tests/models.py",
        "tests/platforms.py",
        "//examples/ray:score_images.py",
    ],
)
