"""Where ONNX Runtime keeps its exceptions and options."""

from opweave import *
from opweave import Error
from opweave import NotImplemented as NotImplemented

from ._helpers import native_helper

__getattr__ = native_helper


# Libraries name the classes below in `except` clauses. opweave raises none of them.
class DeviceReset(Error): ...


class EngineError(Error): ...


class EPFail(Error): ...


class ModelLoaded(Error): ...


class NoModel(Error): ...


class NotFound(Error): ...
