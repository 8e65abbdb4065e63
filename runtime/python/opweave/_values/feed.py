"""A run's inputs and outputs, between the caller's forms and the native module's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _element_types
from .._errors import InvalidArgument
from .._native import DeviceTensor
from .._session.metadata import NodeArg
from . import arrays, maps
from .ort_value import Content, OrtValue

if TYPE_CHECKING:
    from .._native import _Input, _Value


class InputConverter:
    """Converts inputs, and leaves it to the runtime to check them against the model.

    Only a list or a dict needs the model's declaration, which says what kind of value it is,
    and of what type.
    """

    def __init__(self, declared: Iterable[NodeArg]) -> None:
        types = {argument.name: argument.type for argument in declared}
        self._elements = {name: _element_types.of_type_name(type) for name, type in types.items()}
        self._sequences = {name for name, type in types.items() if "seq(" in type}
        self._maps = {name: type for name, type in types.items() if "map(" in type}

    def convert(self, feed: Mapping[str, Any]) -> dict[str, _Input]:
        values: dict[str, _Input] = {}
        for name, value in feed.items():
            # A language model feeds dozens of these for every token.
            if type(value) is OrtValue and type(content := value._content) is DeviceTensor:
                values[name] = content
                continue
            try:
                values[name] = self._convert(name, value)
            except InvalidArgument as error:
                raise InvalidArgument(f'input "{name}": {error}') from None
        return values

    def _convert(self, name: str, value: Any) -> _Input:
        if isinstance(value, OrtValue):
            value = value._content
            if isinstance(value, list) and name not in self._maps:
                return [arrays.to_tensor(array) for array in value]
        if value is None or isinstance(value, DeviceTensor):
            return value
        if name in self._maps:
            return maps.to_native(value, self._maps[name])
        if type(value) is np.ndarray:
            return arrays.to_tensor(value)
        element = self._elements.get(name)
        if name in self._sequences and isinstance(value, list | tuple):
            return [arrays.to_tensor(arrays.as_array(item, element)) for item in value]
        return arrays.to_tensor(arrays.as_array(value, element))


def convert_output(value: _Value) -> Content:
    if isinstance(value, tuple):
        return arrays.from_tensor(value)
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return [arrays.from_tensor(tensor) for tensor in value]
    return value
