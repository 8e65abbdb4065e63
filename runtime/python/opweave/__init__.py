"""Run ONNX models on any GPU, with the interface of onnxruntime.

import opweave as ort

session = ort.InferenceSession("model.onnx")
outputs = session.run(None, {"input": array})
"""

from . import _native
from ._authoring.check import CheckReport, check
from ._authoring.dispatch import Dispatch
from ._authoring.expr import Expr
from ._authoring.kernel import Kernel, kernel
from ._binding import IOBinding, SessionIOBinding
from ._errors import (
    Error,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    RuntimeException,
)

# Not in `__all__`: `from opweave import *` must not hide the built-in constant.
from ._errors import NotImplemented as NotImplemented
from ._install import install_as_onnxruntime
from ._options.classes import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ._options.environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_device,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from ._providers.devices import (
    OrtEpDevice,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    get_ep_devices,
    register_execution_provider_library,
    unregister_execution_provider_library,
)
from ._providers.memory import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtDeviceMemoryType,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
    create_and_register_allocator,
)
from ._providers.selection import get_all_providers, get_available_providers
from ._session.inference_session import InferenceSession
from ._session.metadata import DeviceInfo, ModelMetadata, NodeArg
from ._values.ort_value import OrtValue, copy_tensors

__version__ = _native.VERSION

__all__ = [
    "CheckReport",
    "DeviceInfo",
    "Dispatch",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Expr",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "Kernel",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtValue",
    "RunOptions",
    "RuntimeException",
    "SessionIOBinding",
    "SessionOptions",
    "check",
    "copy_tensors",
    "create_and_register_allocator",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "install_as_onnxruntime",
    "kernel",
    "preload_dlls",
    "register_execution_provider_library",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "unregister_execution_provider_library",
]
