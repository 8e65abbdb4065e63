"""Writes heat.onnx: one step of the heat equation."""

from pathlib import Path

import onnx

MODEL = """
<ir_version: 10, opset_import: ["" : 21, "com.example" : 1]>
heat (float[rows, columns] before) => (float[rows, columns] after) <float time = {0.5}> {
    [curve] curvature = com.example.Laplacian <spacing = 2.0> (before)
    [scale] change = Mul(curvature, time)
    [add] after = Add(before, change)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_name("heat.onnx"))
