"""A kernel's request to run a shader."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

from numpy.typing import DTypeLike

from .. import _element_types
from .expr import Expr, flatten

Output: TypeAlias = Expr | tuple[Sequence[int], DTypeLike]


@dataclass(frozen=True, eq=False)
class Dispatch:
    """One run of a Tera template of WGSL, which a kernel returns.

    The template reads each of the kernel's inputs as `read_NAME(index)`, and writes each element of
    an output once, as `write_NAME(index, value)`.
    """

    wgsl: str
    outputs: Mapping[str, Output]
    """For each, an expression whose shape and type it gets, or a pair of a shape and a type."""
    _: KW_ONLY
    inputs: Mapping[str, Expr] = field(default_factory=dict)
    """More to read, or in the place of the input of that name, such as a broadcast of it."""
    floats: Mapping[str, float] = field(default_factory=dict)
    """Each is `uniforms.NAME`, an `f32`."""
    integers: Mapping[str, int] = field(default_factory=dict)
    """Each is `uniforms.NAME`, an `i32`."""
    sizes: Mapping[str, int | Sequence[int]] = field(default_factory=dict)
    """Each is `uniforms.NAME`, a `u32`. A shape is `uniforms.NAME0` and so on."""
    constants: Mapping[str, bool | int | str] = field(default_factory=dict)
    """Each is `{{ NAME }}`. Every new value compiles a shader, so this is not for sizes."""
    threads: int | None = None
    """For `each_element`. By default there is one for each element of the first output."""
    workgroups: int | None = None
    """For `each_workgroup`, instead of `threads`."""

    def _recipe(self, name: str, parameters: Mapping[str, Expr]) -> dict[str, Any]:
        """What the native module records it from."""
        if not isinstance(self.outputs, Mapping) or not self.outputs:
            raise TypeError('a Dispatch needs a dict of outputs, such as {"y": x}')
        if self.threads is not None and self.workgroups is not None:
            raise TypeError("a Dispatch takes threads or workgroups, not both")
        inputs = {**parameters, **self.inputs}
        for key, value in inputs.items():
            if not isinstance(value, Expr):
                raise TypeError(f'the input "{key}" is {type(value).__name__}, not an expression')
        if shared := inputs.keys() & self.outputs.keys():
            raise TypeError(f'"{shared.pop()}" names both an input and an output')

        models = {key: it for key, it in self.outputs.items() if isinstance(it, Expr)}
        terms, places = flatten([*inputs.values(), *models.values()])
        model_places = dict(zip(models, places[len(inputs) :], strict=True))
        outputs = [
            (key, *_shape_and_type(key, output), model_places.get(key))
            for key, output in self.outputs.items()
        ]
        threads = math.prod(outputs[0][1]) if self.threads is None else self.threads
        return {
            "terms": terms,
            "name": name,
            "wgsl": self.wgsl,
            "inputs": list(zip(inputs, places, strict=False)),
            "outputs": outputs,
            "floats": [(key, float(value)) for key, value in self.floats.items()],
            "integers": list(self.integers.items()),
            "sizes": list(self.sizes.items()),
            "constants": list(self.constants.items()),
            "threads": threads,
            "workgroups": self.workgroups,
        }


def _shape_and_type(name: str, output: Output) -> tuple[list[int], int]:
    if isinstance(output, Expr):
        return list(output.shape), output._element.number
    try:
        shape, dtype = output
        sizes = [operator.index(size) for size in shape]
    except (TypeError, ValueError):
        raise TypeError(
            f'the output "{name}" is {output!r}, not an input or a pair of a shape and a type'
        ) from None
    if any(size < 0 for size in sizes):
        raise ValueError(f'the output "{name}" has the shape {tuple(sizes)}')
    return sizes, _element_types.of_argument(dtype).number
