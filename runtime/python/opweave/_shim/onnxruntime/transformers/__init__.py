"""The part of ONNX Runtime's transformer tools that libraries need to run a model."""
