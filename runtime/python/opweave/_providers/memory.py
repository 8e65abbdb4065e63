"""ONNX Runtime's names for where a value lies. Here that is the host or the GPU."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum

from .._errors import InvalidArgument


class OrtMemoryInfoDeviceType(IntEnum):
    """The kind of device that memory belongs to."""

    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtDeviceMemoryType(IntEnum):
    """Whether memory is a device's own, or on the host for it."""

    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtMemType(IntEnum):
    """All but DEFAULT lie on the host."""

    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtAllocatorType(IntEnum):
    """Has no effect."""

    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


def is_gpu(device_type: str) -> bool:
    """Tell the host from the GPU, which programs that were written for CUDA call "cuda"."""
    if device_type not in ("cpu", "webgpu", "cuda", "gpu"):
        raise InvalidArgument(f'expected the device "cpu" or "webgpu", got "{device_type}"')
    return device_type != "cpu"


class OrtDevice:
    """The host or the GPU. `make` takes a name.

    The constructor takes a type, a memory type, optionally a vendor, and a number.
    """

    def __init__(self, device_type: int, mem_type: int, *ids: int) -> None:
        if device_type not in (self.cpu(), self.gpu()):
            raise InvalidArgument(f"expected the type of the CPU or of a GPU, got {device_type}")
        if len(ids) not in (1, 2):
            raise TypeError("expected a device's number, or a vendor and a number")
        self._type, self._mem_type = int(device_type), int(mem_type)
        self._vendor_id, self._id = (0, *ids)[-2:]

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        """The device called "cpu", or the GPU under any of its names."""
        device_type = OrtDevice.gpu() if is_gpu(ort_device_name) else OrtDevice.cpu()
        return OrtDevice(device_type, OrtDevice.default_memory(), max(vendor_id, 0), device_id)

    @staticmethod
    def cpu() -> int:
        """The type of the host."""
        return OrtMemoryInfoDeviceType.CPU.value

    @staticmethod
    def gpu() -> int:
        """The type of the GPU."""
        return OrtMemoryInfoDeviceType.GPU.value

    cuda = webgpu = gpu

    @staticmethod
    def default_memory() -> int:
        """The type of a device's own memory."""
        return OrtDeviceMemoryType.DEFAULT.value

    def device_type(self) -> int:
        """`cpu()` or `gpu()`."""
        return self._type

    def device_id(self) -> int:
        """The number that it was made with."""
        return self._id

    def device_vendor_id(self) -> int:
        """The vendor that it was made with, which chooses nothing."""
        return self._vendor_id

    def device_mem_type(self) -> int:
        """The type of its memory."""
        return self._mem_type

    vendor_id, mem_type = device_vendor_id, device_mem_type

    def _get_c_device(self) -> OrtDevice:
        return self

    def _name(self) -> str:
        return "webgpu" if (self._type, self._mem_type) == (self.gpu(), 0) else "cpu"


_MEMORIES = {"Cpu": "cpu", "CudaPinned": "cpu", "Cuda": "webgpu", "WebGPU_Buf": "webgpu"}


class OrtMemoryInfo:
    """A kind of memory: "Cpu" or "CudaPinned" on the host, "WebGPU_Buf" or "Cuda" on the GPU."""

    def __init__(
        self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType
    ) -> None:
        place = _MEMORIES.get("WebGPU_Buf" if name == "WebGPU_Buffer" else name)
        if place is None:
            raise InvalidArgument(f'expected one of the memories {list(_MEMORIES)}, got "{name}"')
        self.name, self.allocator_type = name, allocator_type
        self.device_id, self.mem_type = device_id, mem_type
        self.device_mem_type, self.device_vendor_id = OrtDeviceMemoryType.DEFAULT, 0
        self._device_name = place if mem_type == OrtMemType.DEFAULT else "cpu"

    @staticmethod
    def create_v2(
        name: str,
        device_type: OrtMemoryInfoDeviceType,
        vendor_id: int,
        device_id: int,
        device_mem_type: OrtDeviceMemoryType,
        alignment: int,
        allocator_type: OrtAllocatorType,
    ) -> OrtMemoryInfo:
        """Memory of any name, on the device of this type."""
        info = OrtMemoryInfo("Cpu", allocator_type, device_id, OrtMemType.DEFAULT)
        info.name, info.device_vendor_id, info.device_mem_type = name, vendor_id, device_mem_type
        info._device_name = OrtDevice(device_type, device_mem_type, device_id)._name()
        return info


class OrtArenaCfg:
    """Has no effect: a session sizes its own memory."""

    def __init__(self, *settings: int | Mapping[str, int]) -> None:
        pass


def create_and_register_allocator(mem_info: OrtMemoryInfo, arena_cfg: OrtArenaCfg | None) -> None:
    """Has no effect: a session sizes its own memory."""
