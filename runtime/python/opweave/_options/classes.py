"""ONNX Runtime's option classes. docs/python.md says which options have an effect."""

from dataclasses import dataclass, field
from enum import IntEnum

from .._errors import InvalidArgument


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
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _dimensions: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Store an entry. Only `opweave.float16_products` and `opweave.limits.NAME` have effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """Read an entry back."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Make the session report `size` for the dimension called `name`."""
        self._dimensions[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Has no effect: a run is planned for the sizes that its inputs have."""

    def register_custom_ops_library(self, path: str) -> None:
        """Has no effect. A model that needs the library's operators is refused with their names."""

    def _is_on(self, key: str) -> bool:
        value = self._entries.get(key, "0")
        if value not in ("0", "1"):
            raise InvalidArgument(f'config entry "{key}": expected "0" or "1", got "{value}"')
        return value == "1"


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
        # The value lists devices, and whichever a program names, its runs are on the GPU.
        return bool(self._entries.get("memory.enable_memory_arena_shrinkage"))


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f'there is no config entry "{key}"')
    return entries[key]
