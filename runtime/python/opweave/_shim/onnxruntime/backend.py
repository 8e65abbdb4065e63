"""`opweave.backend` under ONNX Runtime's name."""

from opweave.backend import *
