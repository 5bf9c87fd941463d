"""conda-forge's GCC as a Bazel toolchain, native or cross.

Its programs need nothing of the customer's machine but the C library: glibc 2.17, which is the
compiler's sysroot, or Windows' own UCRT. The C++ library is linked into each of them.
"""

load("@rules_cc//cc:action_names.bzl", "ALL_CC_COMPILE_ACTION_NAMES", "ALL_CC_LINK_ACTION_NAMES")
load(
    "@rules_cc//cc:cc_toolchain_config_lib.bzl",
    "artifact_name_pattern",
    "feature",
    "flag_group",
    "flag_set",
    "tool_path",
)

_COMPILE = [
    "-ffunction-sections",
    "-fdata-sections",
    # Bazel checks the paths of headers as it gave them.
    "-fno-canonical-system-headers",
]
_LINK = ["-static-libgcc", "-Wl,--gc-sections"]

_CPUS = {
    "aarch64": struct(
        compile = [
            # GCC would fuse multiplies with adds, and so round otherwise than it does for x86.
            "-ffp-contract=off",
            # Cortex-A53 may get a multiply-add wrong after a load, and an address wrong at the end
            # of a page. Distributions' compilers avoid both errata unasked, but this one does not.
            "-mfix-cortex-a53-835769",
        ],
        link = ["-Wl,--fix-cortex-a53-843419"],
    ),
    "x86_64": struct(compile = [], link = []),
}

_SYSTEMS = {
    "linux": struct(
        compile = ["-fstack-protector"],
        link = ["-fuse-ld=lld", "-Wl,--icf=all,-O2,-z,relro,-z,now"],
        # Before glibc 2.34, threads and dlopen are libraries of their own.
        libraries = ["-pthread", "-Wl,--as-needed", "-ldl", "-lrt"],
        features = [feature(name = "supports_start_end_lib", enabled = True)],
        names = [],
    ),
    "windows": struct(
        compile = [
            "-D_WIN32_WINNT=0x0A00",
            "-DNOMINMAX",
            "-DWIN32_LEAN_AND_MEAN",
            # GCC spills AVX registers with aligned moves, but aligns Windows' stack only to 16 bytes.
            "-Wa,-muse-unaligned-vector-move",
            "-Wa,-mbig-obj",
        ],
        link = ["-static", "-Wl,--no-insert-timestamp"],
        libraries = ["-ldbghelp"],
        features = [
            # There is no RPATH: a program finds the DLLs that lie beside it.
            feature(name = "copy_dynamic_libraries_to_binary", enabled = True),
            feature(name = "runtime_library_search_directories"),
            feature(name = "force_pic_flags"),
        ],
        names = [
            artifact_name_pattern(category_name = "executable", prefix = "", extension = ".exe"),
            artifact_name_pattern(category_name = "dynamic_library", prefix = "", extension = ".dll"),
        ],
    ),
}

def _flags(name, actions, enabled = True, **kwargs):
    return feature(
        name = name,
        enabled = enabled,
        flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(**kwargs)])],
    )

def _config_impl(ctx):
    cpu, system = _CPUS[ctx.attr.cpu], _SYSTEMS[ctx.attr.os]
    tools = "%s/bin/%s-" % (ctx.attr.prefix, ctx.attr.triple)

    # Bazel adds the features that give a command its files, defines and include paths.
    features = system.features + [
        feature(name = "supports_pic", enabled = True),
        _flags("default_compile_flags", ALL_CC_COMPILE_ACTION_NAMES, flags = _COMPILE + system.compile + cpu.compile),
        _flags("opt", ALL_CC_COMPILE_ACTION_NAMES, enabled = False, flags = ["-O2", "-DNDEBUG"]),
        _flags("dbg", ALL_CC_COMPILE_ACTION_NAMES, enabled = False, flags = ["-g"]),
        _flags(
            "external_include_paths",
            ALL_CC_COMPILE_ACTION_NAMES,
            expand_if_available = "external_include_paths",
            flags = ["-isystem", "%{external_include_paths}"],
            iterate_over = "external_include_paths",
        ),
        _flags(
            "default_link_flags",
            ALL_CC_LINK_ACTION_NAMES,
            flags = ["-B%s/bin" % ctx.attr.prefix] + _LINK + system.link + cpu.link,
        ),
        # As g++ would, which cannot be the tool here since it takes C for C++.
        _flags(
            "default_libraries",
            ALL_CC_LINK_ACTION_NAMES,
            flags = ["-l:libstdc++.a", "-lm"] + system.libraries,
        ),
    ]
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = ctx.attr.triple,
        compiler = "gcc",
        target_cpu = ctx.attr.cpu,
        target_libc = ctx.attr.os,
        target_system_name = ctx.attr.triple,
        artifact_name_patterns = system.names,
        cxx_builtin_include_directories = [ctx.attr.prefix],
        features = features,
        tool_paths = [
            tool_path(name = tool, path = tools + tool)
            for tool in ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
        ],
    )

_config = rule(
    implementation = _config_impl,
    attrs = {name: attr.string() for name in ["cpu", "os", "prefix", "triple"]},
    provides = [CcToolchainConfigInfo],
)

def gcc_toolchain(name, cpu, os, prefix, triple):
    """Declares a toolchain.

    Args:
      name: the toolchain's name.
      cpu: the processor that it builds for, as @platforms//cpu names it.
      os: the system that it builds for, as @platforms//os names it.
      prefix: the absolute path of the folder where it is installed.
      triple: what the names of its programs start with.
    """
    _config(name = name + "_config", cpu = cpu, os = os, prefix = prefix, triple = triple)

    # The folder's name holds GCC's version, so Bazel need not track the files in it.
    native.filegroup(name = name + "_files")
    native.cc_toolchain(
        name = name + "_cc",
        toolchain_config = name + "_config",
        **{
            kind + "_files": name + "_files"
            for kind in ["all", "compiler", "dwp", "linker", "objcopy", "strip"]
        }
    )
    native.toolchain(
        name = name,
        target_compatible_with = ["@platforms//cpu:" + cpu, "@platforms//os:" + os],
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
