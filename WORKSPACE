workspace(name = "quern")

load("//third_party:repositories.bzl", "quern_repositories")

quern_repositories()
