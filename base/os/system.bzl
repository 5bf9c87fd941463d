"""Chooses among the files that are written once for each operating system."""

# For target_compatible_with.
LINUX = [Label("@platforms//os:linux")]
WINDOWS = [Label("@platforms//os:windows")]

def by_system(linux = [], windows = []):
    return select({LINUX[0]: linux, WINDOWS[0]: windows})

def system_source(name):
    """NAME_linux.cc or NAME_windows.cc, in a list."""
    return by_system(linux = [name + "_linux.cc"], windows = [name + "_windows.cc"])
