"""Where ONNX Runtime defines its session."""

from opweave import InferenceSession, IOBinding, OrtDevice, OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session"]

Session = InferenceSession
