"""The models that the package's tests run, and a way to run them in a new process."""

import os
import subprocess
import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import opweave

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


def tensor(name, shape=None, element=FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def model(nodes, inputs, outputs, weights=None, opset=21, **fields):
    initializers = [numpy_helper.from_array(value, name) for name, value in (weights or {}).items()]
    graph = helper.make_graph(nodes, "small", inputs, outputs, initializers)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10, **fields)


def open_model(proto, *args, **kwargs):
    return opweave.InferenceSession(proto.SerializeToString(), *args, **kwargs)


def options_with(entries):
    options = opweave.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    return options


def affine():
    """`sum = x + bias` and `product = x * bias`, where `bias` is an input with a default."""
    nodes = [
        helper.make_node("Add", ["x", "bias"], ["sum"]),
        helper.make_node("Mul", ["x", "bias"], ["product"]),
    ]
    inputs = [tensor("x", ["batch", 3]), tensor("bias", [3])]
    outputs = [tensor("sum", ["batch", 3]), tensor("product", [None, 3])]
    return model(nodes, inputs, outputs, {"bias": BIAS})


def doubler(element=FLOAT):
    """`y = x + x`, for any shape."""
    node = helper.make_node("Add", ["x", "x"], ["y"])
    return model([node], [tensor("x", None, element)], [tensor("y", None, element)])


def identity(value_type):
    x, y = (helper.make_value_info(name, value_type) for name in "xy")
    return model([helper.make_node("Identity", ["x"], ["y"])], [x], [y], opset=25)


def python(*arguments, **environment):
    """Runs an interpreter, which must succeed."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result


BIAS = np.array([1, 2, 3], np.float32)
X = np.array([[1, -2, 3], [-4, 5, 0.5]], np.float32)
