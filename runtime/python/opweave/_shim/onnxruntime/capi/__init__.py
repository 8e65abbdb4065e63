"""The inner modules of onnxruntime that libraries import from."""

import pkgutil

from . import _pybind_state as _pybind_state
from . import onnxruntime_inference_collection as onnxruntime_inference_collection
from . import onnxruntime_pybind11_state as onnxruntime_pybind11_state

# This folder comes first, so the real package adds only the modules that it lacks.
__path__ = pkgutil.extend_path(__path__, __name__)
