"""Dicts, and lists of them, as the native module takes them: a tensor each of keys and values."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _element_types
from .._errors import InvalidArgument
from . import arrays

if TYPE_CHECKING:
    from .._native import _HostTensor, _Map


def to_native(value: Any, type_name: str) -> _Map:
    """`type_name` is such as "map(string,tensor(float))" or "seq(map(int64,tensor(float)))"."""
    is_sequence = "seq(" in type_name
    rows = value if isinstance(value, list | tuple) else [value]
    # onnxruntime also takes a map as a list of one.
    if not all(isinstance(row, Mapping) for row in rows) or not (is_sequence or len(rows) == 1):
        raise InvalidArgument(f"expected {type_name}, got {reprlib.repr(value)}")
    if any(row.keys() != rows[0].keys() for row in rows):
        raise InvalidArgument("the maps of a sequence must all have the same keys")

    keys = list(rows[0]) if rows else []
    values = [row[key] for row in rows for key in keys]
    key_type = "tensor(string)" if "map(string," in type_name else "tensor(int64)"
    shape = (len(rows), len(keys)) if is_sequence else (len(keys),)
    return _tensor(keys, key_type, (len(keys),)), _tensor(values, type_name, shape)


def _tensor(items: Sequence[Any], type_name: str, shape: tuple[int, ...]) -> _HostTensor:
    if not all(np.isscalar(item) for item in items):
        raise InvalidArgument(f"expected numbers or strings in a map, got {reprlib.repr(items)}")
    array = arrays.as_array(items, _element_types.of_type_name(type_name))
    return arrays.to_tensor(array.reshape(shape))
