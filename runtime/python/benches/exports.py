"""Exports models of the transformers library with either of PyTorch's exporters."""

from pathlib import Path
from typing import Any

import torch
import transformers


class FirstOutput(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Takes the model's inputs by position, and leaves out its caches and hidden states."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def export(
    repository: str, example: dict[str, Any], free_axes: list[int], dynamo: bool, path: Path
) -> None:
    """Writes the pretrained model to `path`. Each input may have any size along `free_axes`."""
    names = list(example)
    model = FirstOutput(transformers.AutoModel.from_pretrained(repository), names).eval()
    inputs = tuple(map(torch.from_numpy, example.values()))
    free: dict[str, Any]
    if dynamo:
        sizes = dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
        free = {"dynamic_shapes": [(sizes,) * len(names)]}
    else:
        free = {"dynamic_axes": dict.fromkeys(names, free_axes)}
    with torch.no_grad():
        torch.onnx.export(
            model, inputs, path, input_names=names, dynamo=dynamo, verbose=False, **free
        )
