"""Tests that meet quern as its users do: installed, and away from the checkout."""

_EMULATORS = {
    "//tools/toolchain:emulates_aarch64": "//tools/toolchain:qemu.sh",
    "@platforms//os:windows": "//tools/toolchain:wine.sh",
}

def _by_emulator(function, otherwise):
    choices = {condition: function(script) for condition, script in _EMULATORS.items()}
    return select(choices | {"//conditions:default": otherwise})

def quern_user_test(name, srcs, data = [], tags = [], wheel = True, **kwargs):
    """Runs pytest on an installed tree; see pytest_in_wheel.sh.

    Args:
      name: the test's name.
      srcs: its Python files.
      data: further files of the checkout that it reads.
      tags: as for sh_test.
      wheel: whether it imports quern. If not, this machine's Python runs it even for a port.
      **kwargs: as for sh_test.
    """
    archive = "//tools/package:quern"
    native.sh_test(
        name = name,
        srcs = ["//tools/package:pytest_in_wheel.sh"],
        args = ["$(rootpath %s)" % archive, "wheel" if wheel else "tree"] +
               ["$(rootpath %s)" % label for label in srcs],
        data = srcs + data + [
            archive,
            "//:documents",
            "//:pyproject.toml",
            "//api:headers",
            "//examples/demo:models",
            "//python:sources",
        ] + _by_emulator(lambda script: [script, "//tools/toolchain:emulators"], []),
        env = _by_emulator(lambda script: {"EMULATOR": "$(rootpath %s)" % script}, {}),
        tags = tags + ["block-network"],
        **kwargs
    )
