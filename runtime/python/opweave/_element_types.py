"""ONNX's element types, and the NumPy data type of each."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._errors import InvalidArgument, NotImplemented


@dataclass(frozen=True)
class ElementType:
    number: int
    name: str
    dtype_name: str
    packed_bits: int | None = None
    """The width of a type that ONNX packs and NumPy gives a byte for each element."""

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.dtype_name in _BUILT_IN:
            return np.dtype(self.dtype_name)
        try:
            import ml_dtypes

            scalar_type: type[np.generic] = getattr(ml_dtypes, self.dtype_name)
            return np.dtype(scalar_type)
        except (ImportError, AttributeError) as error:
            raise NotImplemented(
                f"NumPy needs ml_dtypes for {self.name} arrays: pip install --upgrade ml_dtypes"
            ) from error


STRING = ElementType(8, "string", "object")

_NUMPY_TYPES = [
    ElementType(1, "float", "float32"),
    ElementType(2, "uint8", "uint8"),
    ElementType(3, "int8", "int8"),
    ElementType(4, "uint16", "uint16"),
    ElementType(5, "int16", "int16"),
    ElementType(6, "int32", "int32"),
    ElementType(7, "int64", "int64"),
    STRING,
    ElementType(9, "bool", "bool"),
    ElementType(10, "float16", "float16"),
    ElementType(11, "double", "float64"),
    ElementType(12, "uint32", "uint32"),
    ElementType(13, "uint64", "uint64"),
    ElementType(14, "complex64", "complex64"),
    ElementType(15, "complex128", "complex128"),
]
_ML_DTYPES_TYPES = [
    ElementType(16, "bfloat16", "bfloat16"),
    ElementType(17, "float8e4m3fn", "float8_e4m3fn"),
    ElementType(18, "float8e4m3fnuz", "float8_e4m3fnuz"),
    ElementType(19, "float8e5m2", "float8_e5m2"),
    ElementType(20, "float8e5m2fnuz", "float8_e5m2fnuz"),
    ElementType(21, "uint4", "uint4", packed_bits=4),
    ElementType(22, "int4", "int4", packed_bits=4),
    ElementType(23, "float4e2m1", "float4_e2m1fn", packed_bits=4),
    ElementType(24, "float8e8m0", "float8_e8m0fnu"),
    ElementType(25, "uint2", "uint2", packed_bits=2),
    ElementType(26, "int2", "int2", packed_bits=2),
    ElementType(27, "float6e2m3", "float6_e2m3fn", packed_bits=6),
    ElementType(28, "float6e3m2", "float6_e3m2fn", packed_bits=6),
]

_BUILT_IN = {element.dtype_name for element in _NUMPY_TYPES}
BY_NUMBER = {element.number: element for element in _NUMPY_TYPES + _ML_DTYPES_TYPES}
_BY_NAME = {element.name: element for element in BY_NUMBER.values()}
_BY_DTYPE_NAME = {element.dtype_name: element for element in BY_NUMBER.values()}


# Cached because NumPy takes microseconds to spell a data type's name.
@functools.lru_cache
def of_dtype(dtype: np.dtype[Any]) -> ElementType:
    """The element type of an array, whatever its byte order."""
    if dtype.kind in "OSTU":
        return STRING
    if dtype.name not in _BY_DTYPE_NAME:
        raise InvalidArgument(f"ONNX has no element type for NumPy's {dtype}")
    return _BY_DTYPE_NAME[dtype.name]


def of_argument(element_type: int | DTypeLike) -> ElementType:
    """The element type that a caller named by ONNX's number or by a NumPy type."""
    if not isinstance(element_type, int):
        return of_dtype(np.dtype(element_type))
    if element_type not in BY_NUMBER:
        raise InvalidArgument(f"ONNX has no element type number {element_type}")
    return BY_NUMBER[element_type]


def of_type_name(type_name: str) -> ElementType | None:
    """The element type of the tensors in a type such as "seq(tensor(float))"."""
    tensor = re.search(r"tensor\((\w+)\)", type_name)
    return _BY_NAME.get(tensor[1]) if tensor else None
