"""Chooses among the files that are written once for each operating system or architecture."""

# For target_compatible_with.
LINUX = [Label("@platforms//os:linux")]
WINDOWS = [Label("@platforms//os:windows")]

def by_system(linux = [], windows = []):
    return select({LINUX[0]: linux, WINDOWS[0]: windows})

def system_source(name):
    """NAME_linux.cc or NAME_windows.cc, in a list."""
    return by_system(linux = [name + "_linux.cc"], windows = [name + "_windows.cc"])

def architecture_source(name):
    """NAME_arm64.cc or NAME_x86.cc, in a list."""
    return select({
        Label("@platforms//cpu:aarch64"): [name + "_arm64.cc"],
        Label("@platforms//cpu:x86_64"): [name + "_x86.cc"],
    })
