"""opweave under the name onnxruntime. See `opweave.install_as_onnxruntime`."""

from opweave import *

from . import capi as capi

# The release whose interface opweave follows. The .dist-info folder beside this package agrees.
__version__ = "1.32.0"


def get_version_string() -> str:
    """The same as `__version__`."""
    return __version__
