"""Where ONNX Runtime defines the classes that it writes in Python."""

from quern.binding import IOBinding
from quern.session import InferenceSession
from quern.values import OrtValue, copy_tensors

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "copy_tensors"]
