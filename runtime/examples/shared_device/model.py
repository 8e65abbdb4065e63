"""Writes luminance.onnx: how bright each pixel of an RGBA frame is, by the weights of BT.709."""

from pathlib import Path

import onnx

MODEL = """
<ir_version: 10, opset_import: ["" : 21]>
luminance (float[height, width, 4] frame) => (float[height, width] luminance)
<float[4] weights = {0.2126, 0.7152, 0.0722, 0.0}> {
    luminance = MatMul(frame, weights)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_name("luminance.onnx"))
