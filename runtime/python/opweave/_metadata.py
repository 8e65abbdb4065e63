"""What a model says about itself."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class NodeArg:
    """An input or output of a model."""

    name: str
    type: str
    """As ONNX spells it: "tensor(float)", "seq(tensor(int64))"."""
    shape: list[int | str | None]
    """A size, a name or None for each dimension. Empty if the rank is unknown."""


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
