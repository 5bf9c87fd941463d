exports_files(
    ["score_images.py"],
    visibility = ["//python:__pkg__"],
)
