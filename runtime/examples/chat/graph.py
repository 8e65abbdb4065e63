"""Writes an ONNX graph as ordinary calls: `y = graph.Add(graph.Relu(x), 1.0)`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    """A value is its name. Any other operand becomes a constant, and None is left out."""

    def __init__(self) -> None:
        self.proto = onnx.GraphProto(name="main")
        self.constants: dict[bytes, str] = {}

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        def add(*operands: Any, outputs: int = 1, domain: str = "", **attributes: Any) -> Any:
            inputs = [self.value(operand) for operand in operands]
            results = [f"{len(self.proto.node)}.{position}" for position in range(outputs)]
            node = helper.make_node(operator, inputs, results, domain=domain, **attributes)
            self.proto.node.append(node)
            return results[0] if outputs == 1 else results

        return add

    def value(self, operand: Any) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        if not isinstance(operand, onnx.TensorProto):
            dtype = np.float32 if type(operand) is float else None
            operand = numpy_helper.from_array(np.asarray(operand, dtype))
        key = operand.SerializeToString()
        if key not in self.constants:
            self.proto.initializer.append(operand)
            self.constants[key] = self.proto.initializer[-1].name = f"c{len(self.constants)}"
        return self.constants[key]

    def input(self, name: str, dtype: Any, shape: Sequence[int | str | None] | None) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.proto.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def model(self, outputs: dict[str, str], opset: int = 21) -> onnx.ModelProto:
        """The model whose outputs have these names, and are these values."""
        names = {value: name for name, value in outputs.items()}
        for node in self.proto.node:
            for values in [node.input, node.output]:
                values[:] = [names.get(value, value) for value in values]
        self.proto.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.proto, opset_imports=imports, ir_version=10)

    def size(self, x: str, axis: int) -> Any:
        """`x.size(axis)`, as PyTorch's TorchScript exporter writes it."""
        return self.Gather(self.Shape(x), axis, axis=0)

    def sizes(self, *sizes: str | int) -> Any:
        """A shape, of numbers and of scalars."""
        parts = [self.Unsqueeze(size, [0]) if isinstance(size, str) else [size] for size in sizes]
        return self.Concat(*parts, axis=0)

    def expand(self, x: str, *sizes: str | int) -> Any:
        """`x.expand(sizes)`, in which -1 keeps a size."""
        shape = self.Reshape(self.sizes(*sizes), [-1])
        ones = self.ConstantOfShape(self.Shape(shape), value=numpy_helper.from_array(np.array([1])))
        return self.Expand(x, self.Where(self.Equal(shape, self.Mul(ones, -1)), ones, shape))
