load("//tools/dev:shared_object.bzl", "quern_shared_object")

package(
    default_testonly = True,
    default_visibility = ["//plugins/opencl/tests:__pkg__"],
)

exports_files(["on_driver.sh"])

quern_shared_object(
    name = "libgpu_layer.so",
    srcs = ["gpu_layer.cc"],
    exports = [
        "clGetLayerInfo",
        "clInitLayer",
    ],
    deps = ["//third_party:opencl_headers"],
)
