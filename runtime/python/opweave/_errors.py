"""ONNX Runtime's exception classes. The native module raises them by name."""


class Error(RuntimeError):
    """The base of every exception that opweave defines."""

    # Tracebacks and pickles name the public path.
    __module__ = "opweave"


class Fail(Error):
    """An operator refused its operands, the run was cancelled, or the GPU failed or is absent."""

    __module__ = "opweave"


class InvalidArgument(Error, ValueError):
    """An input or an option is missing or has the wrong name, type or shape."""

    __module__ = "opweave"


class InvalidGraph(Error):
    """The file is an ONNX model, but breaks ONNX's rules."""

    __module__ = "opweave"


class InvalidProtobuf(Error):
    """The file is not an ONNX model."""

    __module__ = "opweave"


class NoSuchFile(Error):
    """The model or its external data does not exist."""

    __module__ = "opweave"


class NotImplemented(Error):
    """The model uses an operator, a version or a type that opweave lacks."""

    __module__ = "opweave"


class RuntimeException(Error):
    """A bug in opweave."""

    __module__ = "opweave"
