"""What a model says about itself."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False, repr=False)
class NodeArg:
    """An input or output of a model."""

    name: str
    type: str
    """As ONNX spells it: "tensor(float)", "seq(tensor(int64))"."""
    _shape: tuple[int | str | None, ...]

    @property
    def shape(self) -> list[int | str | None]:
        """A new list with a size, a name or None for each dimension. Empty for an unknown rank."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(frozen=True)
class ModelMetadata:
    """The descriptive fields of a model."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class DeviceInfo:
    """What a session runs on."""

    adapter: str
    kind: str
    """One of "discrete", "integrated", "virtual", "other" and "software"."""
    tier: str
    """One of "baseline", "native" and "matrix"."""
    backend: str
    driver: str
