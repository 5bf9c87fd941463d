filegroup(
    name = "kernels",
    srcs = glob(["*.cl"]),
    visibility = ["//plugins/opencl:__pkg__"],
)
