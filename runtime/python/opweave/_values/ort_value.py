"""`OrtValue`: a value on the host or on the GPU."""

from __future__ import annotations

import ctypes
import math
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .. import _element_types
from .._element_types import STRING, ElementType
from .._errors import InvalidArgument
from .._native import Device, DeviceTensor
from .._providers.memory import OrtMemoryInfo, is_gpu
from .._providers.selection import open_device
from . import arrays, dlpack
from .arrays import Array

Content: TypeAlias = Array | DeviceTensor | list[Any] | dict[Any, Any] | None

_ONLY_COPIES = "a value on the GPU reaches the host only as a copy; change it with update_inplace"

# WebGPU has no pointers, so `data_ptr` gives out keys to this table instead.
_device_values: weakref.WeakValueDictionary[int, OrtValue] = weakref.WeakValueDictionary()


class OrtValue:
    """A tensor on the host or on the GPU, a sequence, a map, or an absent optional.

    Values come from the static methods here and from runs; the constructor is not public.
    """

    __slots__ = ("__weakref__", "_content", "_device")

    def __init__(self, content: Content, device: Device | None = None) -> None:
        self._content = content
        self._device = device

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """On "cpu" the value shares a contiguous array's memory; on "webgpu" it is a copy."""
        array = np.asarray(numpy_obj)
        if is_gpu(device_type):
            return upload(array, open_device({"device_id": str(device_id)}))
        _element_types.of_dtype(array.dtype)
        return OrtValue(arrays.contiguous(array))

    @staticmethod
    def ortvalue_from_numpy_with_onnx_type(data: Array, /, onnx_element_type: int) -> OrtValue:
        """Read an array's bits as another element type of the same width."""
        dtype = _element_types.of_argument(onnx_element_type).dtype
        if dtype.itemsize != data.itemsize or dtype.hasobject or data.dtype.hasobject:
            raise InvalidArgument(f"cannot read an array of {data.dtype} as {dtype}")
        return OrtValue(arrays.contiguous(data).view(dtype))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> OrtValue:
        """A tensor of zeros. `element_type` is a NumPy type or ONNX's number for one."""
        if memory_info is not None:
            device_type, device_id = memory_info._device_name, memory_info.device_id
        element = _element_types.of_argument(element_type)
        zeros = np.full(shape, "", object) if element is STRING else np.zeros(shape, element.dtype)
        return OrtValue.ortvalue_from_numpy(zeros, device_type, device_id)

    @staticmethod
    def from_dlpack(data: Any, /) -> OrtValue:
        """A value that shares the host memory of another library's tensor, or of its capsule."""
        return OrtValue.ortvalue_from_numpy(dlpack.to_array(data))

    def numpy(self) -> Array:
        """The tensor's own memory if it is on the host, or a copy of it from the GPU."""
        tensor = self._tensor()
        if isinstance(tensor, DeviceTensor):
            return arrays.from_tensor(tensor.download())
        return tensor

    def update_inplace(self, data: Array | OrtValue) -> None:
        """Replace the elements with those of a tensor of the same type and shape."""
        source = data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data)
        if (source._element(), source.shape()) != (self._element(), self.shape()):
            raise InvalidArgument(f"expected {self._describe()}, got {source._describe()}")
        tensor = self._tensor()
        if not isinstance(tensor, DeviceTensor):
            np.copyto(tensor, source.numpy())
        # A tensor on the GPU never changes, so values can share one.
        elif isinstance(source._content, DeviceTensor) and source._device == self._device:
            self._content = source._content
        else:
            self._content = upload(source.numpy(), self._device)._content

    def data_ptr(self) -> int:
        """The address of a host tensor, or a handle to a GPU tensor that `IOBinding` accepts."""
        tensor = self._tensor()
        if isinstance(tensor, DeviceTensor):
            _device_values[id(self)] = self
            return id(self)
        return tensor.ctypes.data

    def device_name(self) -> str:
        """Where the value is: "cpu" or "webgpu"."""
        return "webgpu" if isinstance(self._content, DeviceTensor) else "cpu"

    def shape(self) -> list[int]:
        """The tensor's dimensions."""
        return list(self._tensor().shape)

    def data_type(self) -> str:
        """The type as ONNX spells it, such as "tensor(float)"."""
        if isinstance(self._content, list):
            item = OrtValue(self._content[0]).data_type() if self._content else ""
            return f"seq({item})"
        if isinstance(self._content, dict):
            kinds = {str: "string", int: "int64", float: "float"}
            key, value = next(iter(self._content.items()), (0, 0.0))
            return f"map({kinds[type(key)]},tensor({kinds[type(value)]}))"
        return f"tensor({self._element().name})"

    def element_type(self) -> int:
        """ONNX's number for the tensor's element type."""
        return self._element().number

    def tensor_size_in_bytes(self) -> int:
        """The size of the tensor's elements as ONNX stores them."""
        element = self._element()
        bits = element.packed_bits or 8 * element.dtype.itemsize
        return (math.prod(self.shape()) * bits + 7) // 8

    def has_value(self) -> bool:
        """False for an absent optional."""
        return self._content is not None

    def is_tensor(self) -> bool:
        """Whether this is one tensor."""
        return isinstance(self._content, np.ndarray | DeviceTensor)

    def is_tensor_sequence(self) -> bool:
        """Whether this is a sequence of tensors."""
        return isinstance(self._content, list) and not self._holds_maps()

    def is_sparse_tensor(self) -> bool:
        """Always false."""
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is None:
            return np.asarray(self.numpy(), dtype)
        if not copy and isinstance(self._content, DeviceTensor):
            raise ValueError(_ONLY_COPIES)
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if options.get("copy") is False and isinstance(self._content, DeviceTensor):
            raise BufferError(_ONLY_COPIES)
        return dlpack.export(self.numpy(), options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __repr__(self) -> str:
        return f"<OrtValue: {self._describe()} on {self.device_name()}>"

    @property
    def _ortvalue(self) -> OrtValue:
        """What programs pass to a `SessionIOBinding`."""
        return self

    def _get_c_value(self) -> OrtValue:
        """What PyTorch takes a result of bfloat16 or float8 from."""
        return self

    def _holds_maps(self) -> bool:
        first = self._content[:1] if isinstance(self._content, list) else [self._content]
        return any(isinstance(item, dict) for item in first)

    def _describe(self) -> str:
        if self.is_tensor():
            return f"{self._element().dtype_name}{self.shape()}"
        if self._holds_maps():
            return self.data_type()
        return "a sequence" if self.has_value() else "an absent optional"

    def _tensor(self) -> Array | DeviceTensor:
        if self._content is None or isinstance(self._content, list | dict):
            raise InvalidArgument(f"expected a tensor, got {self._describe()}")
        return self._content

    def _element(self) -> ElementType:
        tensor = self._tensor()
        if isinstance(tensor, DeviceTensor):
            return _element_types.BY_NUMBER[tensor.element_type]
        return _element_types.of_dtype(tensor.dtype)


def upload(array: Array, device: Device | None) -> OrtValue:
    """A copy of the array on a device, or on the default one."""
    device = device or open_device({})
    return OrtValue(device.upload(arrays.to_tensor(array)), device)


def at_pointer(
    device_type: str, element_type: int | DTypeLike, shape: Sequence[int], pointer: int
) -> OrtValue:
    """The tensor behind a `data_ptr`. The caller vouches for a host address."""
    element = _element_types.of_argument(element_type)
    if is_gpu(device_type):
        value = _device_values.get(pointer)
        if value is None:
            raise InvalidArgument(
                f"{pointer:#x} is not the data_ptr() of a live webgpu OrtValue. "
                "Another library's GPU memory cannot be bound: pass a copy on the host"
            )
        if (value._element(), value.shape()) != (element, list(shape)):
            expected = f"{element.dtype_name}{list(shape)}"
            raise InvalidArgument(f"expected {expected}, got {value._describe()}")
        return value
    if element is STRING or element.packed_bits:
        raise InvalidArgument(f"a tensor of {element.name} cannot be bound by its address")
    size = math.prod(shape) * element.dtype.itemsize
    if size and not pointer:
        raise InvalidArgument(f"expected the address of {size} bytes, got a null pointer")
    memory = (ctypes.c_byte * size).from_address(pointer) if size else bytearray()
    return OrtValue(np.ndarray(tuple(shape), element.dtype, memoryview(memory)))


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    """Copy each tensor of `src` into the one of `dst`, wherever the two are."""
    if len(src) != len(dst):
        raise InvalidArgument(f"expected {len(src)} destinations, got {len(dst)}")
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
