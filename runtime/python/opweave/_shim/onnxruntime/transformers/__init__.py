"""The part of ONNX Runtime's transformer tools that libraries need to run a model."""

import pkgutil
import sys

# The other tools come from the real package, if it is installed. They import each other by their
# bare names.
__path__ = pkgutil.extend_path(__path__, __name__)
sys.path.extend(__path__[1:])
