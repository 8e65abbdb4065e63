"""ONNX Runtime's option classes. docs/python.md says which options have an effect."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from .. import _native
from .._authoring.kernel import Kernel
from .._errors import InvalidArgument
from .._providers.devices import (
    Delegate,
    OrtEpDevice,
    OrtExecutionProviderDevicePolicy,
    provider_of,
)
from .._providers.selection import WEBGPU
from .._values.ort_value import OrtValue


class GraphOptimizationLevel(IntEnum):
    """ORT_DISABLE_ALL turns the graph rewrites off; every other level turns them all on."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    """Has no effect."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    """Has no effect."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# Slots make a misspelt option an AttributeError, as it is in ONNX Runtime.
@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    """Options for an `InferenceSession`."""

    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str | os.PathLike[str] = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _dimensions: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _denotations: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, init=False, repr=False)
    _external_initializers: dict[str, OrtValue] = field(
        default_factory=dict, init=False, repr=False
    )
    _data_files: dict[str, memoryview] = field(default_factory=dict, init=False, repr=False)
    _kernels: list[Kernel] = field(default_factory=list, init=False, repr=False)
    _libraries: list[str] = field(default_factory=list, init=False, repr=False)
    _providers: list[tuple[str, dict[str, str]]] = field(
        default_factory=list, init=False, repr=False
    )
    _policy: OrtExecutionProviderDevicePolicy | Delegate | None = field(
        default=None, init=False, repr=False
    )
    _is_cancelled: bool = field(default=False, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Store an entry. A session fails if it cannot honour one that changes results."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """Read an entry back."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Make the session report `size` for the dimension `name`, and fix it in a saved model."""
        self._dimensions[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Fix the dimensions with this denotation in a saved model."""
        self._denotations[denotation] = size

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replace the initializer `name`, where a model has it, by one of its type and shape."""
        _add_value(self._initializers, name, value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """Replace these initializers, which the model must have. Their own data is not read."""
        if len(names) != len(values):
            raise InvalidArgument(f"expected values for {len(names)} names, got {len(values)}")
        for name, value in zip(names, values, strict=True):
            _add_value(self._external_initializers, name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Take the start of each buffer for the data file of that name."""
        if not len(names) == len(buffers) == len(lengths):
            raise InvalidArgument("expected as many buffers and lengths as names")
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            contents = memoryview(buffer).cast("B")
            if not 0 <= length <= len(contents):
                raise InvalidArgument(
                    f'the buffer of "{name}" has {len(contents)} bytes, not {length}'
                )
            self._data_files[name] = contents[:length]

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        """Add a provider, for sessions that are given none."""
        self._providers.append((WEBGPU if name == "WebGPU" else name, dict(options)))

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, str]
    ) -> None:
        """Add the provider of some of `get_ep_devices()`. Sessions run on the first."""
        self._providers.append(provider_of(devices, options))

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        """Choose a device by `policy`, unless a provider is named."""
        self._policy = OrtExecutionProviderDevicePolicy(policy)

    def set_provider_selection_policy_delegate(self, delegate: Delegate) -> None:
        """Run on the first device that `delegate` returns, unless a provider is named."""
        self._policy = delegate

    def has_providers(self) -> bool:
        """Whether a provider or a policy has been set."""
        return bool(self._providers) or self._policy is not None

    def set_load_cancellation_flag(self, is_cancelled: bool) -> None:
        """While it is set, a session that is being made fails as soon as its model is read."""
        self._is_cancelled = is_cancelled

    def add_kernel(self, kernel: Kernel) -> None:
        """Give sessions a kernel of your own, where a library makes them from these options."""
        self._kernels.append(kernel)

    def register_custom_ops_library(self, path: str) -> None:
        """Loads nothing. A model that needs the library's operators is refused, and told why."""
        self._libraries.append(os.fsdecode(path))


@dataclass(slots=True, kw_only=True, eq=False)
class RunOptions:
    """Options for one run."""

    terminate: bool = False
    """Setting it, on any thread, makes the runs with these options fail."""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Store an entry. Only `memory.enable_memory_arena_shrinkage` has an effect."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        """Read an entry back."""
        return _entry(self._entries, key)

    def _releases_memory(self) -> bool:
        return bool(self._entries) and _native.releases_memory(self._entries)


def _add_value(values: dict[str, OrtValue], name: str, value: OrtValue) -> None:
    if not isinstance(value, OrtValue) or not value.is_tensor():
        raise InvalidArgument(f'initializer "{name}": expected an OrtValue that holds a tensor')
    if name in values:
        raise InvalidArgument(f'initializer "{name}" has already been added')
    values[name] = value


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f'there is no config entry "{key}"')
    return entries[key]
