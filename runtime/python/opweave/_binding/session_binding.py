"""`SessionIOBinding`: the form of `IOBinding` that takes an `OrtDevice`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from .._errors import InvalidArgument
from .._providers.memory import OrtDevice
from .._running.runner import Runner
from .io_binding import IOBinding


class SessionIOBinding:
    """ONNX Runtime's inner binding, which some libraries use for its lower cost.

    Its other methods are those of `IOBinding`.
    """

    def __init__(self, session: Runner) -> None:
        self._binding = IOBinding(session)

    def bind_input(
        self,
        name: str,
        device_or_value: Any,
        element_type: int | DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Bind an input to an array, or to a `data_ptr()` on an `OrtDevice`."""
        if not isinstance(device_or_value, OrtDevice):
            self._binding.bind_cpu_input(name, device_or_value)
        elif element_type is None or shape is None or buffer_ptr is None:
            raise InvalidArgument(f'input "{name}": a device needs a type, a shape and an address')
        else:
            place = device_or_value._name()
            self._binding.bind_input(name, place, 0, element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device: OrtDevice,
        element_type: int | DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Ask for an output on `device`: a new value each run, or at `buffer_ptr`."""
        self._binding.bind_output(name, device._name(), 0, element_type, shape, buffer_ptr)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_binding"), name)
