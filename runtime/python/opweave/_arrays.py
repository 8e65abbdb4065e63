"""NumPy arrays to and from the native module's host tensors."""

from __future__ import annotations

import math
import reprlib
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _element_types
from ._element_types import STRING, ElementType
from ._errors import InvalidArgument

if TYPE_CHECKING:
    from ._native import _HostTensor

Array: TypeAlias = NDArray[Any]


def as_array(value: Any, expected: ElementType | None) -> Array:
    """An array keeps its type. Python's lists and numbers have none, and take the expected one."""
    if hasattr(value, "__array__"):
        return np.asarray(value)
    try:
        if expected is STRING:
            return np.array(value, object)
        natural = np.asarray(value)
        if expected is None:
            return natural
        if natural.dtype.kind not in "OSU":
            converted = np.array(value, expected.dtype)
            if not _is_integral(expected) or np.array_equal(converted, natural):
                return converted
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidArgument(f"cannot make a tensor of {reprlib.repr(value)}: {error}") from None
    raise InvalidArgument(f"expected {expected.dtype_name} values, got {reprlib.repr(value)}")


def _is_integral(element: ElementType) -> bool:
    return element.name.startswith(("int", "uint", "bool"))


def contiguous(array: Array) -> Array:
    """The array in row-major order and this machine's byte order; a copy only if it was not."""
    if array.dtype.isnative:
        return np.asarray(array, order="C")
    return array.astype(array.dtype.newbyteorder("="), order="C")


def to_tensor(array: Array) -> _HostTensor:
    """The tensor shares the array's memory if the layouts agree."""
    element = _element_types.of_dtype(array.dtype)
    if element is STRING:
        return element.number, array.shape, [_text(item) for item in array.flat]
    if element.packed_bits:
        return element.number, array.shape, _pack(array, element.packed_bits)
    return element.number, array.shape, contiguous(array)


def from_tensor(tensor: _HostTensor) -> Array:
    """The array takes over the tensor's memory if the layouts agree."""
    number, shape, data = tensor
    if isinstance(data, list):
        return np.array(data, object).reshape(shape)
    element = _element_types.BY_NUMBER[number]
    if element.packed_bits:
        data = _unpack(data, element.packed_bits, math.prod(shape))
    return np.ndarray(shape, element.dtype, data)


def _text(item: object) -> str:
    try:
        if isinstance(item, bytes):
            return item.decode()
        if isinstance(item, str):
            item.encode()
            return item
    except UnicodeError:
        pass
    raise InvalidArgument(f"expected UTF-8 strings, got {reprlib.repr(item)}")


def _pack(array: Array, bits: int) -> Array:
    """The low `bits` of each element in one stream, least significant first."""
    elements = array.ravel().view(np.uint8)[:, None]
    stream = np.unpackbits(elements, axis=1, count=bits, bitorder="little")
    return np.packbits(stream, bitorder="little")


def _unpack(data: Array, bits: int, count: int) -> Array:
    stream = np.unpackbits(data, count=count * bits, bitorder="little")
    return np.packbits(stream.reshape(count, bits), axis=1, bitorder="little")
