"""Shared objects that show a process only the symbols they name."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//base/os:system.bzl", "LINUX", "WINDOWS", "by_system")

def quern_shared_object(name, exports, soname = None, linkopts = [], deps = [], **kwargs):
    """Links a shared object that has no undefined symbol and is never unloaded.

    Hidden visibility alone would still export the standard library's templates. Unloading would
    pull the code from under idle threads and drivers' callbacks.

    For "libfoo.so" on Linux there is "foo.dll" on Windows, and the target "foo" is whichever of
    them the platform loads. A DLL exports the functions that it defines with QUERN_API.

    Args:
      name: the file's name on Linux, such as "libfoo.so".
      exports: patterns of the symbols to export. A library in `deps` that defines one needs
        `alwayslink`.
      soname: for a library that programs link against, such as "libfoo.so.1". They do so by
        depending on the target "libfoo".
      linkopts: more flags for Linux's linker.
      deps: as for cc_binary.
      **kwargs: as for cc_binary.
    """
    common = {key: kwargs[key] for key in ["tags", "testonly", "visibility"] if key in kwargs}
    compatible = kwargs.pop("target_compatible_with", [])
    stem = name.removeprefix("lib").removesuffix(".so")
    script = name + ".lds"
    native.genrule(
        name = name + "_exports",
        outs = [script],
        cmd = "echo '{ global: %s; local: *; };' >$@" % "; ".join(exports),
    )
    cc_binary(
        name = name,
        additional_linker_inputs = [script],
        linkopts = linkopts + [
            "-Wl,--version-script=$(location %s)" % script,
            "-Wl,-soname=" + (soname or name),
            "-Wl,--as-needed,--gc-sections,-z,nodelete,-z,noexecstack",
        ] + select({
            Label(":clang"): [],  # Its sanitizers' functions are in the program.
            "//conditions:default": ["-Wl,-z,defs"],
        }),
        linkshared = True,
        target_compatible_with = compatible + LINUX,
        deps = deps + [Label("//tools/toolchain:lean_runtime")],
        **kwargs
    )
    cc_binary(
        name = stem + ".dll",
        linkshared = True,
        target_compatible_with = compatible + WINDOWS,
        deps = deps + [Label("//base/os:stay_loaded"), Label("//base/os:steady_clock")],
        **kwargs
    )
    native.alias(name = stem, actual = by_system(soname or name, stem + ".dll"), **common)
    if soname:
        native.genrule(
            name = name + "_versioned",
            srcs = [name],
            outs = [soname],
            cmd = "cp $< $@",
            **common
        )
        cc_library(name = "lib" + stem, srcs = by_system([soname], [stem + ".dll"]), **common)
