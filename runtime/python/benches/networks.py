"""The models that `compare.py` times, with seeded weights.

The float16 and the float32 form of a network have the same weights, inputs and output type, so one
reference answer serves both.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper

Array = NDArray[Any]
Precision = type[np.float32] | type[np.float16]

VOCABULARY = 8192
HEAD_SIZE = 64


class Builder:
    """A graph from the input `x` to the float32 output `y`."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.element_type = helper.np_dtype_to_tensor_dtype(np.dtype(precision))
        self.graph = helper.make_graph([], "benchmark", [], [])
        self.random = np.random.default_rng(0)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Array) -> str:
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def scalar(self, value: float) -> str:
        return self.constant(np.array(value, self.precision))

    def weight(self, *shape: int, spread: float, mean: float = 0.0) -> str:
        values = mean + spread * self.random.standard_normal(shape, np.float32)
        return self.constant(values.astype(np.float16).astype(self.precision))

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.constant(np.array(shape, np.int64)))

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", x, self.weight(inputs, outputs, spread=inputs**-0.5))
        return self.node("Add", product, self.weight(outputs, spread=0.1))

    def convolve(self, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
        kernel = self.weight(outputs, inputs, size, size, spread=(inputs * size * size) ** -0.5)
        bias = self.weight(outputs, spread=0.1)
        return self.node("Conv", x, kernel, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    def normalize(self, x: str, width: int) -> str:
        scale, bias = self.weight(width, spread=0.1, mean=1.0), self.weight(width, spread=0.1)
        return self.node("LayerNormalization", x, scale, bias)

    def finish(self, example: Array, result: str) -> ModelProto:
        self.graph.node.append(helper.make_node("Cast", [result], ["y"], to=TensorProto.FLOAT))
        input_type = helper.np_dtype_to_tensor_dtype(example.dtype)
        self.graph.input.append(helper.make_tensor_value_info("x", input_type, example.shape))
        self.graph.output.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", 18)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)


def resnet(precision: Precision, images: Array, width: int, depths: list[int]) -> ModelProto:
    """Stages of bottleneck blocks. ResNet-50 has the width 64 and the depths 3, 4, 6 and 3."""
    net = Builder(precision)
    x = net.node("Cast", "x", to=net.element_type)
    x = net.node("Relu", net.convolve(x, images.shape[1], width, 7, stride=2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = width
    for stage, depth in enumerate(depths):
        narrow = width << stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            shortcut = net.convolve(x, channels, 4 * narrow, 1, stride) if block == 0 else x
            x = net.node("Relu", net.convolve(x, channels, narrow, 1))
            x = net.node("Relu", net.convolve(x, narrow, narrow, 3, stride))
            channels = 4 * narrow
            x = net.node("Relu", net.node("Add", net.convolve(x, narrow, channels, 1), shortcut))
    features = net.node("Flatten", net.node("GlobalAveragePool", x))
    return net.finish(images, net.dense(features, channels, 1000))


def encoder(precision: Precision, tokens: Array, width: int, layers: int) -> ModelProto:
    """BERT's layers as exporters write them, and the mean over the positions."""
    net = Builder(precision)
    batch, length = tokens.shape

    def heads(x: str, order: list[int]) -> str:
        split = net.reshape(net.dense(x, width, width), batch, length, -1, HEAD_SIZE)
        return net.node("Transpose", split, perm=order)

    def attend(x: str) -> str:
        scores = net.node("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
        shares = net.node("Softmax", net.node("Div", scores, net.scalar(math.sqrt(HEAD_SIZE))))
        mixed = net.node("MatMul", shares, heads(x, [0, 2, 1, 3]))
        joined = net.reshape(net.node("Transpose", mixed, perm=[0, 2, 1, 3]), batch, length, width)
        return net.dense(joined, width, width)

    def feed_forward(x: str) -> str:
        wide = net.dense(x, width, 4 * width)
        erf = net.node("Erf", net.node("Div", wide, net.scalar(math.sqrt(2))))
        gated = net.node("Mul", wide, net.node("Add", erf, net.scalar(1)))
        return net.dense(net.node("Mul", gated, net.scalar(0.5)), 4 * width, width)

    words = net.node("Gather", net.weight(VOCABULARY, width, spread=1.0), "x")
    x = net.normalize(net.node("Add", words, net.weight(length, width, spread=1.0)), width)
    for _ in range(layers):
        for sublayer in (attend, feed_forward):
            x = net.normalize(net.node("Add", sublayer(x), x), width)
    positions = net.constant(np.array([1], np.int64))
    return net.finish(tokens, net.node("ReduceMean", x, positions, keepdims=0))


def matmul(precision: Precision, size: int) -> ModelProto:
    """`y = a b`, of square matrices."""
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(precision))
    a, b, y = (helper.make_tensor_value_info(name, element_type, [size, size]) for name in "aby")
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["a", "b"], ["y"])], "matmul", [a, b], [y]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
