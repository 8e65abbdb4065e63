"""What the native binding does with the values that are bound to it."""

import copy
from typing import Any

import numpy as np

from .._errors import InvalidArgument
from .._values.arrays import Array
from .._values.ort_value import OrtValue


def host_array(value: Any) -> Array | None:
    if isinstance(value, OrtValue):
        return value._content if isinstance(value._content, np.ndarray) else None
    return np.asarray(value) if hasattr(value, "__array__") else None


def snapshot(value: Any) -> Any:
    if (array := host_array(value)) is not None:
        return array.copy()
    return value if isinstance(value, OrtValue) else copy.deepcopy(value)


def is_on_device(value: OrtValue) -> bool:
    return value.device_name() == "webgpu"


def fill(value: OrtValue, name: str, output: OrtValue) -> None:
    try:
        value.update_inplace(output)
    except InvalidArgument as error:
        raise InvalidArgument(f'the value bound to output "{name}": {error}') from None
