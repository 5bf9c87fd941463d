"""Archives of an installed tree."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//base/os:system.bzl", "by_system")

_WINDOWS_NOTICE = {"//third_party:MINGW_W64_NOTICE": "share/doc/quern"}

def _archive_impl(ctx):
    platform = "%s-%s" % (ctx.attr.os, ctx.attr.cpu)
    archive = ctx.actions.declare_file("%s-%s.%s" % (ctx.label.name, platform, ctx.attr.extension))
    toolchain = find_cpp_toolchain(ctx)
    arguments = [ctx.file._script.path, archive.path, platform, toolchain.strip_executable]
    for target, folder in ctx.attr.contents.items():
        arguments += ["%s=%s" % (folder, file.path) for file in target.files.to_list()]
    ctx.actions.run_shell(
        command = 'exec python3 -B "$@"',
        arguments = arguments,
        inputs = depset(
            ctx.files.contents + [ctx.file._script, ctx.file._module],
            transitive = [toolchain.all_files],
        ),
        outputs = [archive],
        mnemonic = "Archive",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]), runfiles = ctx.runfiles([archive]))]

_archive = rule(
    implementation = _archive_impl,
    attrs = {
        "contents": attr.label_keyed_string_dict(allow_files = True),
        "cpu": attr.string(),
        "extension": attr.string(),
        "os": attr.string(),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_module": attr.label(default = ":import_library.py", allow_single_file = True),
        "_script": attr.label(default = ":archive.py", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)

def quern_archive(name, contents, libraries, **kwargs):
    """Packs a relocatable tree as NAME-PLATFORM.tar.gz, or for Windows as NAME-PLATFORM.zip.

    Args:
      name: the target's name.
      contents: for each label, the folder of the tree that its files go to.
      libraries: the same, from the folder of shared objects. That is lib, but on Windows it is bin,
        as a program looks for DLLs beside itself.
      **kwargs: as for any rule.
    """

    def tree(top):
        return contents | {label: top + "/" + folder for label, folder in libraries.items()}

    _archive(
        name = name,
        contents = by_system(linux = tree("lib"), windows = tree("bin") | _WINDOWS_NOTICE),
        cpu = select({Label("@platforms//cpu:" + cpu): cpu for cpu in ["aarch64", "x86_64"]}),
        extension = by_system(linux = "tar.gz", windows = "zip"),
        os = by_system(linux = "linux", windows = "windows"),
        **kwargs
    )
