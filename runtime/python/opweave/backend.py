"""opweave as an `onnx.backend`. Needs the package onnx.

The module itself can be given to `onnx.backend.test.BackendTest`.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from . import _element_types
from ._errors import InvalidArgument, NotImplemented
from ._session.inference_session import InferenceSession

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run",
    "run_model",
    "run_node",
    "supports_device",
]

_Model = onnx.ModelProto | str | bytes | os.PathLike[str]


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = [argument.name for argument in session.get_inputs()]
        output_names = [argument.name for argument in session.get_outputs()]
        self._outputs_type = base.namedtupledict("Outputs", output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Run on a dict of inputs, a list of them in order, or the only one.

        The outputs can be indexed by position and by name.
        """
        return self._outputs_type(*self._session.run(None, _by_name(self._input_names, inputs)))


class Backend(base.Backend):
    """Runs on the best adapter, whichever of the supported devices is named."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """True for "CPU", ONNX's default, and for "GPU" and "WEBGPU"."""
        return device.partition(":")[0].upper() in ("CPU", "GPU", "WEBGPU")

    @classmethod
    def is_compatible(cls, model: _Model, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether opweave has the device and every operator of the model."""
        try:
            cls.prepare(model, device, **kwargs)
        except NotImplemented:
            return False
        return True

    @classmethod
    def prepare(cls, model: _Model, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Load a ModelProto, a path or bytes. Keyword arguments go to `InferenceSession`."""
        if not cls.supports_device(device):
            raise NotImplemented(f'expected the device "CPU", "GPU" or "WEBGPU", got "{device}"')
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(InferenceSession(source, **kwargs))

    @classmethod
    def run_model(
        cls, model: _Model, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        """Prepare a model and run it once."""
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node, at `opset_version` or else in its operator's newest version."""
        feed = _by_name([name for name in node.input if name], inputs)
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_value_info(name, _type_of(value)) for name, value in feed.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.pop("opset_version", None) or _newest_version(node)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.run_model(model, feed, device, **kwargs)


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise InvalidArgument(f"expected {len(names)} inputs, {names}, got {len(values)}")
    return dict(zip(names, values, strict=True))


def _type_of(value: Any) -> onnx.TypeProto:
    if value is None:
        return helper.make_optional_type_proto(onnx.TypeProto())
    if isinstance(value, list):
        return helper.make_sequence_type_proto(_type_of(value[0]) if value else onnx.TypeProto())
    element = _element_types.of_dtype(np.asarray(value).dtype)
    return helper.make_tensor_type_proto(element.number, None)


def _newest_version(node: onnx.NodeProto) -> int:
    if not onnx.defs.has(node.op_type, node.domain):
        return 1
    return onnx.defs.get_schema(node.op_type, node.domain).since_version


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
