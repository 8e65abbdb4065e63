"""opweave under the name onnxruntime. See `opweave.install_as_onnxruntime`."""

import pkgutil
import sys
from typing import NoReturn

import opweave
from opweave import *

# Where the real package is installed, its tools in pure Python, such as `quantization`, stay
# importable. Of its native library, `capi` passes on only the helpers of those tools.
__path__ = pkgutil.extend_path(__path__, __name__)

# After that, since it extends its own path from this one.
from . import capi as capi

# The release whose interface opweave follows. The .dist-info folder beside this package agrees.
__version__ = "1.32.0"


def get_version_string() -> str:
    """The same as `__version__`."""
    return __version__


def get_available_providers() -> list[str]:  # type: ignore[no-redef]
    """opweave's, and CUDA's in a program that uses Optimum, which refuses any that is not listed.

    Other libraries take CUDA's name as leave to pass CUDA's memory, or complain if it is not used.
    """
    gpu, cpu = opweave.get_available_providers()
    has_optimum = "optimum.onnxruntime" in sys.modules
    return [gpu, "CUDAExecutionProvider", cpu] if has_optimum else [gpu, cpu]


_ABSENT = {
    "AdapterFormat": "it has no LoRA adapters; pass their weights as inputs of the run",
    "LoraAdapter": "it has no LoRA adapters; pass their weights as inputs of the run",
    "ModelCompiler": "it writes no compiled models",
    "SparseTensor": "it takes only dense tensors",
}


def __getattr__(name: str) -> NoReturn:
    reason = f": {_ABSENT[name]}" if name in _ABSENT else ""
    raise AttributeError(f"opweave's stand-in for onnxruntime has no {name}{reason}")
