"""Conversions between the names of element types in ONNX, NumPy and PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from opweave import InferenceSession, InvalidArgument, NodeArg, _element_types


class TypeHelper:
    """An "ort type" is a string such as "tensor(float)". PyTorch is imported on demand."""

    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_by_name(ort_session.get_inputs(), name, "input")

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_by_name(ort_session.get_outputs(), name, "output")

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return _element(ort_type).number

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return _element(ort_type).dtype.type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(_element(ort_type).dtype_name)

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: DTypeLike) -> Any:
        return _torch_type(np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        name = str(torch_type).removeprefix("torch.")
        for element in _element_types.BY_NUMBER.values():
            if element.dtype_name == name:
                return element.dtype.type
        raise InvalidArgument(f"ONNX has no element type for {torch_type}")

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return {io.name: TypeHelper.ort_type_to_onnx_type(io.type) for io in _ios(ort_session)}

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {io.name: TypeHelper.ort_type_to_numpy_type(io.type) for io in _ios(ort_session)}

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {io.name: TypeHelper.ort_type_to_torch_type(io.type) for io in _ios(ort_session)}


def _ios(session: InferenceSession) -> list[NodeArg]:
    return session.get_inputs() + session.get_outputs()


def _type_by_name(arguments: list[NodeArg], name: str, role: str) -> str:
    for argument in arguments:
        if argument.name == name:
            return argument.type
    raise InvalidArgument(f'the model has no {role} "{name}"')


def _element(ort_type: str) -> _element_types.ElementType:
    element = _element_types.of_type_name(ort_type)
    if element is None or not ort_type.startswith("tensor("):
        raise InvalidArgument(f'expected a type such as "tensor(float)", got "{ort_type}"')
    return element


def _torch_type(dtype_name: str) -> Any:
    import torch

    if not isinstance(getattr(torch, dtype_name, None), torch.dtype):
        raise InvalidArgument(f"PyTorch has no type {dtype_name}")
    return getattr(torch, dtype_name)
