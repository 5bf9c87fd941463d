exports_files(["shared_object.bzl"])
