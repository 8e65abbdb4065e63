"""`IOBinding`: inputs and outputs that are named ahead of a run, and may stay on the GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from .. import _native
from .._errors import InvalidArgument
from .._options.classes import RunOptions
from .._providers.memory import is_gpu
from .._providers.selection import WEBGPU
from .._running.runner import Runner
from .._values.ort_value import OrtValue, at_pointer
from .scratch import ScratchWatch


class IOBinding:
    """The inputs and outputs of `InferenceSession.run_with_iobinding`.

    An input in host memory is copied as it is bound if the first provider that the session was
    given is a GPU's. Otherwise each run reads it.
    """

    def __init__(self, session: Runner) -> None:
        self._device = session._native_device
        self._asked_for_cuda = session._asked_for_cuda
        provider = session._requested_provider
        self._native = _native.Binding(copies_inputs=provider == WEBGPU)
        self._scratch = ScratchWatch() if provider is None else None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Bind an input to anything that `InferenceSession.run` takes."""
        self._bind_input(name, arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Bind an input to a value, such as an earlier run's output."""
        # A language model binds dozens of values on the GPU for every token.
        if type(ortvalue) is OrtValue and type(ortvalue._content) is _native.DeviceTensor:
            self._native.bind_input(name, ortvalue)
            if self._scratch:
                self._scratch.shared.pop(name, None)
        else:
            self._bind_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: int | DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Bind an input to a `data_ptr()`. Host memory must outlive the binding's runs."""
        self._is_gpu(device_type)
        self._bind_input(name, at_pointer(device_type, element_type, shape, buffer_ptr))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: int | DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Ask for an output on "cpu" or "webgpu": a new value each run, or at `buffer_ptr`."""
        stays = device_type == "webgpu" or self._is_gpu(device_type)
        if buffer_ptr is None:
            self._native.bind_output(name, stays)
        elif element_type is None or shape is None:
            raise InvalidArgument(f'output "{name}": buffer_ptr needs element_type and shape')
        else:
            self._native.bind_output(name, at_pointer(device_type, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Have each run write an output into a value of the right type and shape."""
        self._native.bind_output(name, ortvalue)

    def get_outputs(self) -> list[OrtValue]:
        """The last run's outputs, in the order in which they were first bound."""
        return self._native.outputs()

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of the last run's outputs, as `InferenceSession.run` would return them."""
        return [_copy_to_cpu(value) for value in self._native.outputs()]

    def clear_binding_inputs(self) -> None:
        """Unbind every input."""
        self._native.clear_inputs()
        if self._scratch:
            self._scratch.clear()

    def clear_binding_outputs(self) -> None:
        """Unbind every output."""
        self._native.clear_outputs()

    def synchronize_inputs(self) -> None:
        """Has no effect: the GPU does its work in the order given."""

    def synchronize_outputs(self) -> None:
        """Wait until the GPU has finished. Only timing needs this: reading an output waits."""
        self._device.synchronize()

    def _is_gpu(self, device_type: str) -> bool:
        """Fails for a device that this session does not have."""
        if device_type == "cuda" and not self._asked_for_cuda:
            raise InvalidArgument(
                'expected the device "cpu" or "webgpu", got "cuda", '
                "which needs a session that asks for CUDAExecutionProvider"
            )
        return is_gpu(device_type)

    def _bind_input(self, name: str, value: Any) -> None:
        if self._scratch:
            for other, as_bound in self._scratch.note(name, value).items():
                self._native.bind_input(other, as_bound)
        self._native.bind_input(name, value)

    def _run(self, session: Runner, run_options: RunOptions | None) -> None:
        self._native.run(session._run_to_values, run_options)
        self._device = session._native_device


def _copy_to_cpu(value: OrtValue) -> Any:
    if isinstance(value._content, dict):
        return value._content.copy()
    if isinstance(value._content, list):
        return [array.copy() for array in value._content]
    if not value.has_value():
        return None
    return value.numpy().copy() if value.device_name() == "cpu" else value.numpy()
