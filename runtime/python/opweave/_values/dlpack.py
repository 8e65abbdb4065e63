"""DLPack, also for the floats that NumPy lacks.

NumPy makes and takes all capsules, and so owns their memory. Elements that it does not know pass
through it as unsigned integers, and the capsule's type is rewritten.
"""

import ctypes
from typing import Any

import numpy as np

from .. import _element_types
from .._errors import InvalidArgument

CPU = (1, 0)
_UNSIGNED = 1
# DLDataTypeCode and the width in bits, by ONNX's name.
_TYPES = {
    "bfloat16": (4, 16),
    "float8e4m3fn": (10, 8),
    "float8e4m3fnuz": (11, 8),
    "float8e5m2": (12, 8),
    "float8e5m2fnuz": (13, 8),
    "float8e8m0": (14, 8),
}
_NAMES = {type_: name for name, type_ in _TYPES.items()}


class _Tensor(ctypes.Structure):
    """The start of DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Versioned(ctypes.Structure):
    """The start of DLManagedTensorVersioned."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own: the functions of `ctypes.pythonapi` are shared with other libraries.
_capsule_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def export(array: np.ndarray[Any, Any], options: dict[str, Any]) -> Any:
    """The capsule of an array, for the options of `__dlpack__`."""
    name = _element_types.of_dtype(array.dtype).name
    if name not in _TYPES:
        return array.__dlpack__(**options)
    capsule = array.view(f"u{array.itemsize}").__dlpack__(**options)
    _tensor_in(capsule).code, _ = _TYPES[name]
    return capsule


def to_array(source: Any) -> np.ndarray[Any, Any]:
    """An array that shares the memory of a capsule, or of an object that has `__dlpack__`."""
    importer = _Importer(source)
    array = np.from_dlpack(importer)
    return array if importer.dtype is None else array.view(importer.dtype)


class _Importer:
    """Stands between NumPy and the source, whose type it notes."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.dtype: np.dtype[Any] | None = None

    def __dlpack__(self, /, **options: Any) -> Any:
        source = self._source
        capsule = source.__dlpack__(**options) if hasattr(source, "__dlpack__") else source
        tensor = _tensor_in(capsule)
        if name := _NAMES.get((tensor.code, tensor.bits)):
            self.dtype = _element_types.BY_NAME[name].dtype
            tensor.code = _UNSIGNED
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU


def _tensor_in(capsule: Any) -> _Tensor:
    if _capsule_is_named(capsule, b"dltensor"):
        return _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    if _capsule_is_named(capsule, b"dltensor_versioned"):
        versioned = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if versioned.major != 1:
            raise InvalidArgument(f"expected version 1 of DLPack, got {versioned.major}")
        tensor: _Tensor = versioned.tensor
        return tensor
    raise InvalidArgument(
        f"expected an object with __dlpack__ or a DLPack capsule that is unused, got {capsule!r}"
    )
