workspace(name = "quern")

load("//third_party:repositories.bzl", "quern_repositories")

quern_repositories()

load("//tools/toolchain:repository.bzl", "gcc_toolchains")

gcc_toolchains(name = "gcc_toolchains")
