"""ONNX Runtime as the reference of a check, one node at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
import onnxruntime

from .._errors import Fail, NotImplemented
from .._session.inference_session import InferenceSession
from .._values import arrays
from .._values.feed import convert_output

if TYPE_CHECKING:
    from .._native import _Input, _Value

# The last that the ONNX Runtimes in use can all read. A node's meaning rests on its opset alone.
IR_VERSION = 10


class OnnxRuntimeNodes:
    def __init__(self, origin: str | bytes) -> None:
        if issubclass(onnxruntime.InferenceSession, InferenceSession):
            raise Fail("opweave stands in for onnxruntime here, so that cannot be the reference")
        # The runtime hands over the weights.
        self._model = (
            onnx.load(origin, load_external_data=False)
            if isinstance(origin, str)
            else onnx.load_from_string(origin)
        )
        del self._model.graph.initializer[:]
        self._makers = {name: node for node in self._model.graph.node for name in node.output}
        self._options = onnxruntime.SessionOptions()
        self._options.log_severity_level = 4

    def compute(self, inputs: dict[str, _Value], outputs: list[str]) -> list[_Input]:
        """Run the node that makes `outputs`."""
        feed = {name: convert_output(value) for name, value in inputs.items()}
        graph = onnx.helper.make_graph(
            [self._makers[outputs[0]]],
            "node",
            [_declare(name, value) for name, value in feed.items()],
            [onnx.ValueInfoProto(name=name) for name in outputs],
        )
        model = onnx.helper.make_model(
            graph,
            ir_version=IR_VERSION,
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), self._options, providers=["CPUExecutionProvider"]
        )
        return [_to_native(result) for result in session.run(outputs, feed)]


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, np.ndarray):
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        return onnx.helper.make_tensor_value_info(name, element, value.shape)
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        element = onnx.helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return onnx.helper.make_tensor_sequence_value_info(name, element, None)
    raise NotImplemented(f'the input "{name}" is no tensor, and no sequence of some')


def _to_native(result: Any) -> _Input:
    if isinstance(result, np.ndarray):
        return arrays.to_tensor(result)
    if isinstance(result, list) and all(isinstance(item, np.ndarray) for item in result):
        return [arrays.to_tensor(item) for item in result]
    raise NotImplemented("an output is no tensor, and no sequence of some")
