"""Tests that meet quern as its users do: installed, and away from the checkout."""

def quern_user_test(name, srcs, data = [], tags = [], **kwargs):
    """Runs pytest where the wheel is installed; see pytest_in_wheel.sh.

    Args:
      name: the test's name.
      srcs: its Python files.
      data: further files of the checkout that it reads.
      tags: as for sh_test.
      **kwargs: as for sh_test.
    """
    archive = "//tools/package:quern.tar.gz"
    native.sh_test(
        name = name,
        srcs = ["//tools/package:pytest_in_wheel.sh"],
        args = ["$(rootpath %s)" % label for label in [archive] + srcs],
        data = srcs + data + [
            archive,
            "//:documents",
            "//:pyproject.toml",
            "//api:headers",
            "//examples/demo:models",
            "//python:sources",
        ],
        tags = tags + ["block-network"],
        **kwargs
    )
