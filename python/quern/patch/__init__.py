"""Gives quern to libraries that ask for `onnxruntime`."""

from quern._handles import Options


def patch_onnxruntime(**engine_options: object) -> None:
    """Libraries that are imported after this call get quern when they ask for `onnxruntime`.

    Keywords are engine options, such as `target="opencl"`, for every session that they create from
    now on. If ONNX Runtime is installed, its tools still work, and it runs what quern refuses.
    """
    from quern.patch import _modules, _session  # They would slow down every `import quern`.

    Options(engine_options)  # A misspelt one fails here, and not deep inside some library.
    _session.engine_options = engine_options
    _modules.install()
