"""The inputs of an `IOBinding`, and the moment at which those in host memory are read."""

import copy
from typing import Any

import numpy as np

from .._providers.selection import WEBGPU
from .._values.arrays import Array
from .._values.ort_value import OrtValue


class BoundInputs:
    """ONNX Runtime copies a host input as it is bound for a GPU, and reads it in place for the CPU.

    A program that names no provider may count on either. Its input is read in place, until the
    same memory is bound to another input with new contents, which shows that it is scratch space.
    """

    def __init__(self, provider: str | None) -> None:
        self.values: dict[str, Any] = {}
        self._provider = provider
        # Without a provider: each array that is read in place, and what it held when it was bound.
        self._shared: dict[str, tuple[Array, Array]] = {}

    def bind(self, name: str, value: Any) -> None:
        self._shared.pop(name, None)
        if self._provider == WEBGPU:
            value = _snapshot(value)
        elif self._provider is None and (array := _host_array(value)) is not None:
            self._detach_overwritten(array)
            self._shared[name] = array, array.copy()
        self.values[name] = value

    def clear(self) -> None:
        self.values.clear()
        self._shared.clear()

    def _detach_overwritten(self, array: Array) -> None:
        for name, (earlier, as_bound) in list(self._shared.items()):
            if np.shares_memory(earlier, array) and earlier.tobytes() != as_bound.tobytes():
                self.values[name] = as_bound
                del self._shared[name]


def _host_array(value: Any) -> Array | None:
    if isinstance(value, OrtValue):
        return value._content if isinstance(value._content, np.ndarray) else None
    return np.asarray(value) if hasattr(value, "__array__") else None


def _snapshot(value: Any) -> Any:
    if (array := _host_array(value)) is not None:
        return array.copy()
    return value if isinstance(value, OrtValue) else copy.deepcopy(value)
