"""rules_cc's rules with a precompiled header, which saves a third of the time to compile."""

load("@rules_cc//cc:defs.bzl", _cc_library = "cc_library", _cc_test = "cc_test")

# For code that takes longer to optimise than it ever runs, such as GoogleTest's macros.
UNOPTIMISED = ["-O0"]

# For a target that says `compact = True`: code that runs once for each node or kernel, and is
# mostly calls. Inlining those all would add a sixth to what users install.
COMPACT = select({
    Label(":clang"): [],
    "//conditions:default": [
        "--param=inline-unit-growth=0",
        "--param=large-unit-insns=0",
        "-falign-functions=1",
        "-falign-jumps=1",
        "-fno-reorder-blocks-and-partition",
        "-freorder-blocks-algorithm=simple",
    ],
})

def _declare(rule, srcs = [], copts = [], deps = [], compact = False, **kwargs):
    names = str(srcs)  # A select cannot be walked.
    if '.cc"' in names:
        header = Label(":common_headers")
        if '_test.cc"' in names:
            header, copts = Label(":test_headers"), UNOPTIMISED + copts
        elif compact:
            # GCC optimises as the precompiled header was, whatever the flags say.
            header, copts = Label(":compact_headers"), COMPACT + copts
        include = ["-include", "$(execpath %s)" % header]
        if header.workspace_name:
            # Another workspace has flags of its own. Where they do not suit the header, GCC parses
            # it again, for which it must find Abseil, but Clang fails.
            include += ["-isystem", Label("@com_google_absl//absl").workspace_root]
            include = select({Label(":clang"): [], "//conditions:default": include})
        copts = include + copts
        deps = deps + [header]
    rule(srcs = srcs, copts = copts, deps = deps, **kwargs)

def cc_library(name, **kwargs):
    _declare(_cc_library, name = name, **kwargs)

def cc_test(name, **kwargs):
    _declare(_cc_test, name = name, **kwargs)
