exports_files([
    "LICENSE",
    "pyproject.toml",
])

filegroup(
    name = "documents",
    srcs = ["LICENSE"] + glob([
        "*.md",
        "docs/*.md",
    ]),
    visibility = ["//:__subpackages__"],
)
