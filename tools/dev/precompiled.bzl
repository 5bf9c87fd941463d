"""A header that is parsed once, for cc.bzl to put in front of many source files."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _precompiled_header_impl(ctx):
    # GCC and Clang both look for NAME.gch beside a header NAME that they are told to include.
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    image = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.write(header, "".join(["#include <%s>\n" % name for name in ctx.attr.headers]))

    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    used = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts
    env, requirements = {"PATH": "/usr/bin:/bin"}, {}
    if toolchain.compiler == "clang":
        # It records the headers' absolute paths, which must outlive a sandbox.
        requirements["local"] = ""
        flags += ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
    else:
        env["PWD"] = "/proc/self/cwd"
    action = {"feature_configuration": features, "action_name": ACTION_NAMES.cpp_compile}
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(
            variables = cc_common.create_compile_variables(
                cc_toolchain = toolchain,
                feature_configuration = features,
                source_file = header.path,
                output_file = image.path,
                system_include_directories = depset(
                    [dep.label.workspace_root or "." for dep in ctx.attr.deps],
                    transitive = [used.system_includes, used.external_includes],
                ),
                use_pic = True,
                user_compile_flags = flags + ["-xc++-header"],
            ),
            **action
        ),
        env = env,
        execution_requirements = requirements,
        inputs = depset([header], transitive = [used.headers, toolchain.all_files]),
        outputs = [image],
        mnemonic = "Precompile",
    )
    own = cc_common.create_compilation_context(headers = depset([header, image]))
    return [
        DefaultInfo(files = depset([header])),
        CcInfo(compilation_context = cc_common.merge_compilation_contexts(
            compilation_contexts = [own, used],
        )),
    ]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(doc = "Those that hold the headers. They are not linked."),
        "headers": attr.string_list(doc = "As they are written in an #include."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
