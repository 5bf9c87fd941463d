load("//base/os:system.bzl", "LINUX", "WINDOWS")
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
    target_compatible_with = LINUX,
)

# The others need a C++ compiler, or scikit-learn.
quern_user_test(
    name = "windows_test",
    srcs = [
        "test_partitions.py",
        "test_sessions.py",
    ],
    data = [
        "conftest.py",
        "harness.py",
    ],
    tags = NEEDS_ONNXRUNTIME,
    target_compatible_with = WINDOWS,
)
