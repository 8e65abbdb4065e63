from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, final, type_check_only

from numpy.typing import NDArray
from typing_extensions import Self, TypedDict

from ._options.classes import RunOptions
from ._options.files import Loading, Saving
from ._values.ort_value import OrtValue

__all__ = [
    "VERSION",
    "Binding",
    "Config",
    "Device",
    "DeviceTensor",
    "Generator",
    "Kernel",
    "Model",
    "Session",
    "Source",
    "Stream",
    "adapters",
    "after_fork",
    "check_provider_options",
    "releases_memory",
    "run_command",
    "set_log_level",
]

# The element type's number, the shape, and either strings or memory in ONNX's layout.
_HostTensor: TypeAlias = tuple[int, tuple[int, ...], NDArray[Any] | list[str]]
# Keys and values. A matrix of values makes a sequence of maps.
_Map: TypeAlias = tuple[_HostTensor, _HostTensor]
_Input: TypeAlias = _HostTensor | DeviceTensor | list[_HostTensor] | _Map | None
_Value: TypeAlias = _HostTensor | DeviceTensor | list[Any] | dict[Any, Any] | None
_Declaration: TypeAlias = tuple[str, str, list[int | str | None]]
# A name, a start and an end.
_Stretch: TypeAlias = tuple[str, float, float]
# The nodes, their operators, and the shader with its start and end.
_Dispatch: TypeAlias = tuple[list[str], list[str], _Stretch]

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
def check_provider_options(options: dict[str, str]) -> None: ...
def releases_memory(entries: dict[str, str]) -> bool: ...
def run_command(args: Sequence[str]) -> bool: ...
def set_log_level(level: int) -> None: ...

@final
class Config:
    def __new__(cls, entries: dict[str, str]) -> Self: ...
    def warnings(self) -> list[str]: ...

@final
class Binding:
    def __new__(cls, copies_inputs: bool) -> Self: ...
    def bind_input(self, name: str, value: Any) -> None: ...
    def bind_output(self, name: str, destination: OrtValue | bool) -> None: ...
    def clear_inputs(self) -> None: ...
    def clear_outputs(self) -> None: ...
    def outputs(self) -> list[OrtValue]: ...
    def run(self, runner: Callable[..., list[OrtValue]], options: RunOptions | None) -> None: ...

@final
class Source:
    def __new__(cls, origin: str | bytes, loading: Loading, config: Config) -> Self: ...
    def load(self, opens_shared_device: bool) -> Model: ...
    def save(self, saving: Saving, config: Config) -> None: ...

@final
class Model:
    def inputs(self) -> list[_Declaration]: ...
    def outputs(self) -> list[_Declaration]: ...
    def overridable_inputs(self) -> list[_Declaration]: ...
    def metadata(self) -> _Metadata: ...

@final
class Device:
    def __new__(cls, options: dict[str, str]) -> Self: ...
    def __eq__(self, other: object, /) -> bool: ...
    @property
    def adapter(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def driver(self) -> str: ...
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
class Kernel:
    def __new__(
        cls, signature: dict[str, Any], function: Callable[[Any, Any], Any], is_on_host: bool
    ) -> Self: ...

@final
class Session:
    def __new__(
        cls, model: Model, device: Device, optimize: bool, config: Config, kernels: Sequence[Kernel]
    ) -> Self: ...
    def model(self) -> Model: ...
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
    ) -> tuple[list[_Value], float, list[list[_Stretch]]]: ...
    def warm_up(
        self,
        example: dict[str, _Input],
        sizes: Sequence[tuple[str, Sequence[int]]],
        outputs: Sequence[str],
    ) -> None: ...
    def time_dispatches(self, inputs: dict[str, _Input]) -> list[_Dispatch]: ...
    def check(
        self,
        inputs: dict[str, _Input],
        reference: str | Callable[[dict[str, _Value], list[str]], list[_Input]],
        tolerance: float | None,
    ) -> tuple[str, str, str, list[str]]: ...
    def release_memory(self) -> None: ...

# A text, the JSON of a chat, or token ids.
_Prompt: TypeAlias = str | tuple[str] | list[int]

@final
class Generator:
    def __new__(
        cls,
        model: str | PathLike[str],
        device: Device,
        variant: str | None,
        revision: str | None,
        chunk: int,
        on_download: Callable[[str, int, int | None], object] | None,
    ) -> Self: ...
    def stream(self, prompts: Sequence[_Prompt], options: dict[str, Any]) -> Stream: ...
    def encode(self, prompt: _Prompt) -> list[int]: ...
    def decode(self, tokens: Sequence[int]) -> str: ...
    def context_length(self) -> int | None: ...
    def stop_tokens(self) -> list[int]: ...
    def clear_cache(self) -> None: ...

@final
class Stream:
    def next(self) -> tuple[int, int, str] | None: ...
    def close(self) -> None: ...
    def completions(
        self,
    ) -> list[tuple[str, list[int], Literal["stop", "max_tokens", "context"] | None]]: ...
    def timing(self) -> tuple[int, int, float, float | None]: ...
