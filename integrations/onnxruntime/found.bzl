"""Without ONNX Runtime's headers, //... and the archives leave the provider out."""

load("@onnxruntime_headers//:found.bzl", "ONNXRUNTIME_FOUND")

# The tags of a target that cannot be built without them.
NEEDS_ONNXRUNTIME = [] if ONNXRUNTIME_FOUND else ["manual"]

# The library, or nothing.
PROVIDER = ["//integrations/onnxruntime:quern_onnxruntime"] if ONNXRUNTIME_FOUND else []
