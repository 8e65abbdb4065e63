"""ONNX's element types, and the NumPy data type of each."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._errors import InvalidArgument, NotImplemented
from ._generated import ELEMENT_TYPES


@dataclass(frozen=True)
class ElementType:
    number: int
    name: str
    dtype_name: str
    needs_ml_dtypes: bool
    packed_bits: int | None
    """The width of a type that ONNX packs and NumPy gives a byte for each element."""

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        if not self.needs_ml_dtypes:
            return np.dtype(self.dtype_name)
        try:
            import ml_dtypes

            scalar_type: type[np.generic] = getattr(ml_dtypes, self.dtype_name)
            return np.dtype(scalar_type)
        except (ImportError, AttributeError) as error:
            raise NotImplemented(
                f"NumPy needs ml_dtypes for {self.name} arrays: pip install --upgrade ml_dtypes"
            ) from error


BY_NUMBER = {row[0]: ElementType(*row) for row in ELEMENT_TYPES}
BY_NAME = {element.name: element for element in BY_NUMBER.values()}
_BY_DTYPE_NAME = {element.dtype_name: element for element in BY_NUMBER.values()}
STRING = BY_NAME["string"]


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
    return BY_NAME.get(tensor[1]) if tensor else None
