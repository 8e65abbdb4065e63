"""`IOBinding`: inputs and outputs that are named ahead of a run, and may stay on the GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from .._errors import InvalidArgument
from .._options.classes import RunOptions
from .._providers.memory import is_gpu
from .._running.runner import Runner
from .._values.ort_value import OrtValue, at_pointer
from .inputs import BoundInputs


class IOBinding:
    """The inputs and outputs of `InferenceSession.run_with_iobinding`.

    An input in host memory is copied as it is bound if the first provider that the session was
    given is a GPU's. Otherwise each run reads it.
    """

    def __init__(self, session: Runner) -> None:
        self._device = session._native_device
        self._asked_for_cuda = session._asked_for_cuda
        self._inputs = BoundInputs(session._requested_provider)
        # The value that an output is written into, or whether a new one stays on the GPU.
        self._destinations: dict[str, OrtValue | bool] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Bind an input to anything that `InferenceSession.run` takes."""
        self._inputs.bind(name, arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Bind an input to a value, such as an earlier run's output."""
        self._inputs.bind(name, ortvalue)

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
        self._check_device(device_type)
        self._inputs.bind(name, at_pointer(device_type, element_type, shape, buffer_ptr))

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
        self._check_device(device_type)
        if buffer_ptr is None:
            self._destinations[name] = is_gpu(device_type)
        elif element_type is None or shape is None:
            raise InvalidArgument(f'output "{name}": buffer_ptr needs element_type and shape')
        else:
            self._destinations[name] = at_pointer(device_type, element_type, shape, buffer_ptr)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Have each run write an output into a value of the right type and shape."""
        self._destinations[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """The last run's outputs, in the order in which they were first bound."""
        return list(self._outputs)

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of the last run's outputs, as `InferenceSession.run` would return them."""
        return [_copy_to_cpu(value) for value in self._outputs]

    def clear_binding_inputs(self) -> None:
        """Unbind every input."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Unbind every output."""
        self._destinations.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect: the GPU does its work in the order given."""

    def synchronize_outputs(self) -> None:
        """Wait until the GPU has finished. Only timing needs this: reading an output waits."""
        self._device.synchronize()

    def _check_device(self, device_type: str) -> None:
        if device_type == "cuda" and not self._asked_for_cuda:
            raise InvalidArgument(
                'expected the device "cpu" or "webgpu", got "cuda", '
                "which needs a session that asks for CUDAExecutionProvider"
            )

    def _run(self, session: Runner, run_options: RunOptions | None) -> None:
        destinations = self._destinations
        if not destinations:
            raise InvalidArgument("no output is bound")
        on_gpu = [name for name, to in destinations.items() if to is True]
        # Most runs have none, and a language model has dozens of outputs to go through.
        filled = [
            (index, name, to)
            for index, (name, to) in enumerate(destinations.items())
            if type(to) is not bool
        ]
        on_gpu += [name for _, name, to in filled if to.device_name() == "webgpu"]
        outputs = session._run_to_values(
            list(destinations), self._inputs.values, run_options, on_gpu
        )
        for index, name, destination in filled:
            try:
                destination.update_inplace(outputs[index])
            except InvalidArgument as error:
                raise InvalidArgument(f'the value bound to output "{name}": {error}') from None
            outputs[index] = destination
        self._outputs, self._device = outputs, session._native_device


def _copy_to_cpu(value: OrtValue) -> Any:
    if isinstance(value._content, dict):
        return value._content.copy()
    if isinstance(value._content, list):
        return [array.copy() for array in value._content]
    if not value.has_value():
        return None
    return value.numpy().copy() if value.device_name() == "cpu" else value.numpy()
