"""The adapters as ONNX Runtime's devices, and the policies that choose among them."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import TypeAlias

from .. import _native
from .._errors import InvalidArgument, NoSuchFile
from .memory import OrtAllocatorType, OrtDeviceMemoryType, OrtMemoryInfo, OrtMemType
from .selection import CPU, WEBGPU


class OrtHardwareDeviceType(IntEnum):
    """Every adapter counts as a GPU."""

    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(IntEnum):
    """MAX_EFFICIENCY and MIN_OVERALL_POWER prefer an integrated GPU to the usual one."""

    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


@dataclass(frozen=True)
class OrtHardwareDevice:
    """An adapter, or the processor. `device_id` is an adapter's number in `opweave devices`."""

    type: OrtHardwareDeviceType
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)
    vendor: str = ""
    vendor_id: int = 0


@dataclass(frozen=True)
class OrtEpDevice:
    """A provider, with the options that make it use one device."""

    ep_name: str
    device: OrtHardwareDevice
    ep_options: dict[str, str] = field(default_factory=dict)
    ep_metadata: dict[str, str] = field(default_factory=lambda: {"version": _native.VERSION})
    ep_vendor: str = "opweave"

    def memory_info(self, memory_type: OrtDeviceMemoryType) -> OrtMemoryInfo:
        """Where the device's values lie."""
        is_gpu = self.ep_name == WEBGPU and memory_type == OrtDeviceMemoryType.DEFAULT
        name, allocator = "WebGPU_Buf" if is_gpu else "Cpu", OrtAllocatorType.ORT_DEVICE_ALLOCATOR
        return OrtMemoryInfo(name, allocator, self.device.device_id, OrtMemType.DEFAULT)


# It is given the devices, the model's metadata, the runtime's, and how many it may choose.
Delegate: TypeAlias = Callable[
    [Sequence[OrtEpDevice], dict[str, str], dict[str, str], int], Sequence[OrtEpDevice]
]
MAX_CHOICES = 8


def get_ep_devices() -> list[OrtEpDevice]:
    """WebGpuExecutionProvider on each adapter, the best first, and then CPUExecutionProvider."""
    devices = []
    for number, (name, backend, kind) in enumerate(_native.adapters()):
        metadata = {"Description": name, "backend": backend, "kind": kind}
        # Without options, a session is on the shared device, where `OrtValue` puts its tensors.
        is_shared = number == 0 and not os.getenv("OPWEAVE_DEVICE")
        hardware = OrtHardwareDevice(OrtHardwareDeviceType.GPU, number, metadata)
        devices.append(OrtEpDevice(WEBGPU, hardware, {} if is_shared else {"adapter": str(number)}))
    return [*devices, OrtEpDevice(CPU, OrtHardwareDevice(OrtHardwareDeviceType.CPU))]


def provider_of(
    devices: Sequence[OrtEpDevice], options: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The provider of these devices, on the first of them: a session uses one."""
    names = sorted({device.ep_name for device in devices})
    if len(names) != 1:
        raise InvalidArgument(f"expected the devices of one provider, got those of {names}")
    return names[0], {**devices[0].ep_options, **options}


def choose(
    policy: OrtExecutionProviderDevicePolicy | Delegate, model_metadata: dict[str, str]
) -> tuple[str, dict[str, str]]:
    """The provider that a policy asks for."""
    policies = OrtExecutionProviderDevicePolicy
    if callable(policy):
        chosen = policy(get_ep_devices(), model_metadata, {}, MAX_CHOICES)
        if not chosen:
            raise InvalidArgument("the selection policy's delegate chose no device")
        return provider_of(chosen[:1], {})
    if policy in (policies.MAX_EFFICIENCY, policies.MIN_OVERALL_POWER):
        for device in get_ep_devices():
            if device.device.metadata.get("kind") == "integrated":
                return provider_of([device], {})
    return CPU if policy == policies.PREFER_CPU else WEBGPU, {}


_libraries: set[str] = set()


def register_execution_provider_library(
    registration_name: str, library_path: str | os.PathLike[str]
) -> None:
    """Loads nothing. opweave takes the place of WebGPU's library, and warns of any other."""
    path = Path(library_path)
    if path.is_absolute() and not path.exists():
        raise NoSuchFile(f"no such file: {path}")
    if registration_name in _libraries:
        raise InvalidArgument(f'a library is already registered as "{registration_name}"')
    if "webgpu" not in path.name.lower():
        warnings.warn(
            f"opweave cannot load the provider in {path}; models run on {WEBGPU}", stacklevel=2
        )
    _libraries.add(registration_name)


def unregister_execution_provider_library(registration_name: str) -> None:
    """Free the name of a library."""
    if registration_name not in _libraries:
        raise InvalidArgument(f'no library is registered as "{registration_name}"')
    _libraries.remove(registration_name)
