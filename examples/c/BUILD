exports_files(["run_model.c"])

# //tools/package builds and runs these outside the checkout; //tools/tests checks what they print.
filegroup(
    name = "sources",
    srcs = glob([
        "*.c",
        "*.cc",
        "*.h",
        "*.txt",
    ]),
    visibility = ["//tools:__subpackages__"],
)
