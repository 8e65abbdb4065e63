"""NumPy arrays to and from the native module's host tensors."""

from __future__ import annotations

import math
import reprlib
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _element_types
from .._element_types import STRING, ElementType
from .._errors import InvalidArgument
from . import dlpack

if TYPE_CHECKING:
    from .._native import _HostTensor

Array: TypeAlias = NDArray[Any]


def as_array(value: Any, expected: ElementType | None) -> Array:
    """An array keeps its type. Python's lists and numbers have none, and take the expected one."""
    if hasattr(value, "__array__"):
        try:
            return np.asarray(value)
        except TypeError:
            # PyTorch gives NumPy no bfloat16 or float8.
            if not hasattr(value, "__dlpack__") or value.__dlpack_device__() != dlpack.CPU:
                raise
    if hasattr(value, "__dlpack__"):
        return dlpack.to_array(value)
    try:
        if expected is STRING:
            return np.array(value, object)
        natural = np.asarray(value)
        if expected is None:
            return natural
        refused_kinds = "OSU" if expected.dtype.kind == "c" else "OSUc"
        if natural.dtype.kind not in refused_kinds:
            with np.errstate(over="ignore", invalid="ignore"):
                converted = np.array(value, expected.dtype)
                changed = _changes(value, natural, converted, expected)
            if not changed.any():
                return converted
            before, after = np.array(value, object)[changed][0], converted[changed][0]
            raise ValueError(f"{expected.dtype_name} would change {before} to {after}")
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidArgument(f"cannot make a tensor of {reprlib.repr(value)}: {error}") from None
    raise InvalidArgument(f"expected {expected.dtype_name} values, got {reprlib.repr(value)}")


def _changes(value: Any, natural: Array, converted: Array, element: ElementType) -> Array:
    """Which numbers of `value` are not in `converted`, apart from floats that were rounded."""
    if element.name.startswith(("int", "uint", "bool")):
        return np.asarray(converted != natural)

    wide = complex if element.dtype.kind == "c" else float
    before, after = natural.astype(wide), converted.astype(wide)
    # A type without infinity and NaN gives its largest value for whatever lies beyond.
    ceiling = np.array(np.inf).astype(element.dtype).astype(wide)
    changed = np.asarray(
        (np.isfinite(before) != np.isfinite(after))
        | (np.isnan(before) != np.isnan(after))
        | (abs(before) > abs(ceiling))
        | ((before.real < 0) & (after.real > 0))
    )

    # NumPy makes floats of integers that stand among floats, so only `value` can tell them.
    is_inexact = (after != before) | (abs(before) >= 2**53)
    suspects = is_inexact & (before == np.trunc(before.real))
    if suspects.any():
        pairs = zip(np.array(value, object)[suspects], after[suspects].tolist(), strict=True)
        changed[suspects] |= [isinstance(a, int | np.integer) and int(a) != b for a, b in pairs]
    return changed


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
