filegroup(
    name = "sources",
    srcs = [
        "CMakeLists.txt",
        "example_plugin.c",
    ],
    visibility = ["//tools/package:__pkg__"],
)
