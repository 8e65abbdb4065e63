"""The functions of the real package's native library that run no model, such as its quantizers."""

import importlib.machinery
import importlib.util
import sys
import threading
from types import ModuleType
from typing import Any

from opweave._install import REAL_LIBRARY

PREFIXES = ("quantize_", "pack_")
NAMES = ("get_all_operator_schema", "get_shape_inference_function", "schemadef")

_loading = threading.Lock()


def native_helper(name: str) -> Any:
    """A module's `__getattr__`. The library is loaded only once one of them is asked for."""
    if not (name.startswith(PREFIXES) or name in NAMES):
        raise AttributeError(f"opweave's stand-in for onnxruntime has no {name}")
    with _loading:
        if REAL_LIBRARY not in sys.modules:
            sys.modules[REAL_LIBRARY] = _load(name)
    return getattr(sys.modules[REAL_LIBRARY], name)


def _load(wanted: str) -> ModuleType:
    _, *real_folders = sys.modules["onnxruntime.capi"].__path__
    spec = importlib.machinery.PathFinder.find_spec(REAL_LIBRARY, real_folders)
    if spec is None or spec.loader is None:
        raise ImportError(f"{wanted} is part of the real package: pip install onnxruntime")
    library = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(library)
    return library
