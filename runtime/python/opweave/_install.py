"""Making `import onnxruntime` resolve to opweave.

The folder `_shim` holds a small package called onnxruntime, with its distribution metadata. With
that folder first on the path, `import`, `find_spec` and `importlib.metadata` all find it unaided,
and so do multiprocessing's workers, which inherit the path.
"""

import importlib
import sys
import warnings
from pathlib import Path

SHIM = Path(__file__).parent / "_shim"
# What the real package's native library is called beside the stand-in's module of the same name.
REAL_LIBRARY = "opweave._real.onnxruntime_pybind11_state"


def install_as_onnxruntime() -> None:
    """Make every later `import onnxruntime` resolve to opweave.

    That holds in this process and in the workers that multiprocessing starts from it, whether or
    not the real package is installed. Calling it again does nothing.
    """
    sys.path[:] = [str(SHIM), *(entry for entry in sys.path if entry != str(SHIM))]
    loaded = sys.modules.get("onnxruntime")
    if loaded is not None and SHIM not in Path(getattr(loaded, "__file__", None) or "").parents:
        warnings.warn(
            "onnxruntime was imported before opweave.install_as_onnxruntime(): "
            "the modules that imported it go on using it",
            stacklevel=2,
        )
        # It cannot be loaded a second time.
        if library := sys.modules.get("onnxruntime.capi.onnxruntime_pybind11_state"):
            sys.modules[REAL_LIBRARY] = library
        for name in list(sys.modules):
            if name.partition(".")[0] == "onnxruntime":
                del sys.modules[name]
    # Importing it now makes the choice outlast later changes to the path.
    importlib.import_module("onnxruntime")
