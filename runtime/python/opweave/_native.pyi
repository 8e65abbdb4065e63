from collections.abc import Sequence
from typing import Any, TypeAlias, final, type_check_only

from numpy.typing import NDArray
from typing_extensions import Self, TypedDict

from ._options.classes import RunOptions
from ._options.files import Loading, Saving

__all__ = [
    "VERSION",
    "Device",
    "DeviceTensor",
    "Model",
    "Session",
    "Source",
    "adapters",
    "after_fork",
    "set_log_level",
]

# The element type's number, the shape, and either strings or memory in ONNX's layout.
_HostTensor: TypeAlias = tuple[int, tuple[int, ...], NDArray[Any] | list[str]]
# Keys and values. A matrix of values makes a sequence of maps.
_Map: TypeAlias = tuple[_HostTensor, _HostTensor]
_Input: TypeAlias = _HostTensor | DeviceTensor | list[_HostTensor] | _Map | None
_Value: TypeAlias = _HostTensor | DeviceTensor | list[Any] | dict[Any, Any] | None
_Declaration: TypeAlias = tuple[str, str, list[int | str | None]]
# The nodes, their operators, and the shader with its start and end.
_Dispatch: TypeAlias = tuple[list[str], list[str], tuple[str, float, float]]

@type_check_only
class _Metadata(TypedDict):
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]

VERSION: str

def adapters() -> list[tuple[str, str, str]]: ...
def after_fork() -> None: ...
def set_log_level(level: int) -> None: ...

@final
class Source:
    def __new__(cls, origin: str | bytes, loading: Loading) -> Self: ...
    def load(self) -> Model: ...
    def save(self, saving: Saving) -> None: ...

@final
class Model:
    def inputs(self) -> list[_Declaration]: ...
    def outputs(self) -> list[_Declaration]: ...
    def overridable_inputs(self) -> list[_Declaration]: ...
    def metadata(self) -> _Metadata: ...

@final
class Device:
    def __new__(cls, adapter: str | None, tier: str | None) -> Self: ...
    def __eq__(self, other: object, /) -> bool: ...
    @property
    def adapter(self) -> str: ...
    @property
    def tier(self) -> str: ...
    def buffers_created(self) -> int: ...
    def is_lost(self) -> bool: ...
    def synchronize(self) -> None: ...
    def upload(self, tensor: _HostTensor) -> DeviceTensor: ...

@final
class DeviceTensor:
    @property
    def element_type(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    def download(self) -> _HostTensor: ...

@final
class Session:
    def __new__(
        cls, model: Model, device: Device, optimize: bool, float16_products: bool
    ) -> Self: ...
    def run(
        self,
        inputs: dict[str, _Input],
        outputs: Sequence[str],
        keep_on_device: Sequence[str],
        run_options: RunOptions | None,
    ) -> list[_Value]: ...
    def measure(
        self,
        inputs: dict[str, _Input],
        outputs: Sequence[str],
        keep_on_device: Sequence[str],
        run_options: RunOptions | None,
    ) -> tuple[list[_Value], float, list[tuple[str, float, float]]]: ...
    def time_dispatches(self, inputs: dict[str, _Input]) -> list[_Dispatch]: ...
    def release_memory(self) -> None: ...
