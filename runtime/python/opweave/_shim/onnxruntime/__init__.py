"""opweave under the name onnxruntime. See `opweave.install_as_onnxruntime`."""

import pkgutil

from opweave import *

from . import capi as capi

# Where the real package is installed, its tools in pure Python, such as `quantization`, stay
# importable. Its native library does not, since this package has a `capi` of its own.
__path__ = pkgutil.extend_path(__path__, __name__)

# The release whose interface opweave follows. The .dist-info folder beside this package agrees.
__version__ = "1.32.0"


def get_version_string() -> str:
    """The same as `__version__`."""
    return __version__
