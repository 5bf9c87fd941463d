"""A repository with a C++ toolchain for each GCC that ./dev has installed."""

# For each platform, its processor, its system, and what GCC's programs start with.
_PLATFORMS = {
    "linux-aarch64": ("aarch64", "linux", "aarch64-conda-linux-gnu"),
    "linux-x86_64": ("x86_64", "linux", "x86_64-conda-linux-gnu"),
    "windows-x86_64": ("x86_64", "windows", "x86_64-w64-mingw32"),
}

def _gcc_toolchains_impl(ctx):
    lines = ['load("%s", "gcc_toolchain")' % Label(":gcc.bzl")]
    for platform, (cpu, os, triple) in _PLATFORMS.items():
        lines.append("gcc_toolchain(name = %r, cpu = %r, os = %r, prefix = %r, triple = %r)" % (
            platform,
            cpu,
            os,
            ctx.os.environ["QUERN_GCC"] + "-" + platform,
            triple,
        ))
    ctx.file("BUILD", "\n".join(lines))

gcc_toolchains = repository_rule(
    implementation = _gcc_toolchains_impl,
    doc = "The toolchain for a platform lies in the folder $QUERN_GCC-PLATFORM.",
    environ = ["QUERN_GCC"],
)
