"""The exceptions that quern raises. Each is a QuernError, and most are also a built-in kind."""


class QuernError(RuntimeError):
    """The message names the file, node or option, what was found and what was needed."""


class InvalidArgumentError(QuernError, ValueError):
    """An input or option is not what the model or engine takes."""


class NotFoundError(QuernError, LookupError):
    """There is no such file or name."""


class InvalidGraphError(QuernError):
    """The model cannot be used, for one of the next two reasons."""


class BadFileError(InvalidGraphError, ValueError):
    """The model is damaged, or is not ONNX."""


class UnsupportedError(InvalidGraphError, NotImplementedError):
    """The model needs an operator or type that quern lacks."""


class UnavailableError(QuernError):
    """This machine has no such driver or device."""


class OutOfMemoryError(QuernError, MemoryError):
    """Memory ran out, or a stated limit was passed."""


class CancelledError(QuernError):
    """The run was told to stop."""
