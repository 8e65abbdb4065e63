"""Where ONNX Runtime defines its session."""

from opweave import InferenceSession, IOBinding, OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]

Session = InferenceSession
