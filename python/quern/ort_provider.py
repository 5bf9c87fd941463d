"""Where quern's execution provider for ONNX Runtime lies."""

from quern import _system, errors


def ort_provider_path() -> str:
    """The library to give `onnxruntime.register_execution_provider_library`.

    Its provider is named "QuernExecutionProvider".
    """
    path = _system.PROVIDER
    if not path.exists():
        raise errors.NotFoundError(
            f"there is no {path}: this quern was built without ONNX Runtime's headers"
        )
    return str(path)
