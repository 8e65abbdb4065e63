"""The runtimes that `compare.py` times, each as a function from the input to the output."""

import importlib.util
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime

import opweave
from networks import Array

Run = Callable[[Array], Array]

ERRORS_ONLY = 3


def from_host_to_host(session: Any) -> Run:
    return lambda x: np.asarray(session.run(["y"], {"x": x})[0])


def open_opweave(model: bytes, answer: Array) -> Run:
    return from_host_to_host(opweave.InferenceSession(model))


def cpu_session(model: bytes) -> Any:
    onnxruntime.set_default_logger_severity(ERRORS_ONLY)
    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])


def open_cpu(model: bytes, answer: Array) -> Run:
    return from_host_to_host(cpu_session(model))


def open_webgpu(model: bytes, answer: Array, captures: bool) -> Run:
    """With `captures`, the provider replays recorded commands, which needs fixed GPU buffers."""
    import onnxruntime_ep_webgpu as plugin

    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    onnxruntime.set_default_logger_severity(ERRORS_ONLY)
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    offered = {device.ep_name: device for device in reversed(onnxruntime.get_ep_devices())}
    gpu = offered[plugin.get_ep_name()]
    options = onnxruntime.SessionOptions()
    settings = {"validationMode": "disabled", "enableGraphCapture": str(int(captures))}
    options.add_provider_for_devices([gpu], settings)
    session = onnxruntime.InferenceSession(model, options)
    if not captures:
        return from_host_to_host(session)

    values = onnxruntime.OrtValue
    memory = gpu.memory_info(onnxruntime.OrtDeviceMemoryType.DEFAULT)
    allocate = partial(values.ortvalue_from_shape_and_type, memory_info=memory)
    (declared,) = session.get_inputs()
    gpu_x = allocate(declared.shape, np.int32 if declared.type == "tensor(int32)" else np.float32)
    gpu_y = allocate(answer.shape, answer.dtype)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", gpu_x)
    binding.bind_ortvalue_output("y", gpu_y)

    def replay(x: Array) -> Array:
        y = np.empty_like(answer)
        onnxruntime.copy_tensors([values.ortvalue_from_numpy(x)], [gpu_x])
        session.run_with_iobinding(binding)
        onnxruntime.copy_tensors([gpu_y], [values.ortvalue_from_numpy(y)])
        return y

    return replay


# Each opens a model, given an array of its output's type and shape.
RUNTIMES: dict[str, Callable[[bytes, Array], Run]] = {
    "opweave": open_opweave,
    "ort-webgpu": partial(open_webgpu, captures=False),
    "ort-capture": partial(open_webgpu, captures=True),
    "ort-cpu": open_cpu,
}


def installed() -> list[str]:
    """The WebGPU provider is the separate package onnxruntime-ep-webgpu."""
    has_webgpu = importlib.util.find_spec("onnxruntime_ep_webgpu") is not None
    return list(RUNTIMES) if has_webgpu else ["opweave", "ort-cpu"]
