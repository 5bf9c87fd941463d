load("//integrations/onnxruntime:found.bzl", "NEEDS_ONNXRUNTIME")
load("//tools/package:user_test.bzl", "quern_user_test")

quern_user_test(
    name = "provider_test",
    srcs = glob(["test_*.py"]),
    data = [
        "conftest.py",
        "harness.py",
        "//examples/onnxruntime:run_model",
    ],
    tags = NEEDS_ONNXRUNTIME,
)
