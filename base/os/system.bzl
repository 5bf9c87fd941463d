"""Chooses among the files that are written once for each operating system."""

def by_system(linux = [], windows = []):
    return select({
        Label("@platforms//os:linux"): linux,
        Label("@platforms//os:windows"): windows,
    })

def system_source(name):
    """NAME_linux.cc or NAME_windows.cc, in a list."""
    return by_system(linux = [name + "_linux.cc"], windows = [name + "_windows.cc"])
