"""ONNX Runtime's other name for `onnxruntime_pybind11_state`."""

from ._helpers import native_helper
from .onnxruntime_pybind11_state import *

__getattr__ = native_helper
