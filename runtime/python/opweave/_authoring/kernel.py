"""The decorator that makes an operator of a Python function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _element_types, _native
from .._values import arrays
from .dispatch import Dispatch
from .expr import Expr, flatten, input_of

if TYPE_CHECKING:
    from .._native import _HostTensor

Parameter = inspect.Parameter


def kernel(
    *,
    domain: str,
    since: int,
    types: Sequence[str | DTypeLike] = (),
    op: str | None = None,
    until: int | None = None,
    pure: bool = True,
    host: bool = False,
) -> Callable[[Callable[..., Any]], Kernel]:
    """Declare a function to be the kernel of an operator, for `InferenceSession(kernels=[...])`.

    Its parameters are the node's inputs, in order: one that defaults to None is optional, and
    `*rest` takes all that remain. One that is keyword-only, or has another default, is an
    attribute.

    It is given each input as an `Expr`, once for each new set of shapes, and returns an
    expression, a tuple of them, or a `Dispatch`. With `host=True` it takes and returns NumPy
    arrays, in every run.

    `types` are those of the first input: NumPy's, or "floats", "signed", "unsigned", "integers" and
    "numbers". `op` is the function's name in PascalCase unless it is given. Unless `pure` is False,
    equal nodes are merged, and one whose inputs are constants is computed at load.
    """

    def declare(function: Callable[..., Any]) -> Kernel:
        name = op or "".join(word[:1].upper() + word[1:] for word in function.__name__.split("_"))
        names = [types] if isinstance(types, str) else types
        operator = {
            "domain": domain,
            "op": name,
            "since": since,
            "until": until,
            "types": [it if isinstance(it, str) else _type_name(it) for it in names],
            "pure": pure,
        }
        return Kernel(function, operator, host)

    return declare


class Kernel:
    """A function that `kernel` has declared. It stays callable, and is never freed."""

    def __init__(self, function: Callable[..., Any], operator: dict[str, Any], host: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._op = function, operator["op"]
        self._parameters = list(inspect.signature(function).parameters.values())
        for parameter in self._parameters:
            if parameter.kind is Parameter.VAR_KEYWORD:
                raise TypeError(f"a kernel names each attribute, and takes no **{parameter.name}")
        self._attributes = [it for it in self._parameters if _is_attribute(it)]
        inputs = [it for it in self._parameters if not _is_attribute(it)]
        signature = operator | {
            "inputs": [
                (it.name, it.default is None, it.kind is Parameter.VAR_POSITIONAL) for it in inputs
            ],
            "attributes": [(it.name, it.default is Parameter.empty) for it in self._attributes],
        }
        self._native = _native.Kernel(signature, self._compute if host else self._record, host)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<kernel {self._op}>"

    def _compute(
        self, tensors: list[_HostTensor | None], attributes: list[Any]
    ) -> list[_HostTensor]:
        inputs = [None if it is None else arrays.from_tensor(it) for it in tensors]
        results = _results(self._call(inputs, attributes), (np.ndarray, np.generic), "NumPy arrays")
        return [arrays.to_tensor(np.asarray(result)) for result in results]

    def _record(
        self, forms: list[tuple[int, list[int]] | None], attributes: list[Any]
    ) -> dict[str, Any]:
        inputs = [None if it is None else input_of(place, *it) for place, it in enumerate(forms)]
        result = self._call(inputs, attributes)
        if isinstance(result, Dispatch):
            return result._recipe(self._op, self._by_name(inputs))
        expected = "expressions of its inputs or a Dispatch, unless it has host=True"
        terms, places = flatten(_results(result, Expr, expected))
        return {"terms": terms, "results": places}

    def _call(self, inputs: Sequence[Any], attributes: Sequence[Any]) -> Any:
        given = {
            parameter.name: parameter.default if value is None else _attribute(value)
            for parameter, value in zip(self._attributes, attributes, strict=True)
        }
        args: list[Any] = []
        rest = iter(inputs)
        for parameter in self._parameters:
            if parameter.kind is Parameter.VAR_POSITIONAL:
                args.extend(rest)
            elif parameter.kind is not Parameter.KEYWORD_ONLY:
                args.append(given.pop(parameter.name) if _is_attribute(parameter) else next(rest))
        return self._function(*args, **given)

    def _by_name(self, inputs: Sequence[Expr | None]) -> dict[str, Expr]:
        """The items of `*rest` are `rest0`, `rest1` and so on."""
        names: list[str] = []
        for parameter in self._parameters:
            if parameter.kind is Parameter.VAR_POSITIONAL:
                names += [f"{parameter.name}{item}" for item in range(len(inputs) - len(names))]
            elif not _is_attribute(parameter):
                names.append(parameter.name)
        return {name: it for name, it in zip(names, inputs, strict=True) if it is not None}


def natives(kernels: Sequence[Kernel]) -> list[_native.Kernel]:
    for given in kernels:
        if not isinstance(given, Kernel):
            raise TypeError(f"expected a function that opweave.kernel has declared, got {given!r}")
    return [given._native for given in kernels]


def _is_attribute(parameter: Parameter) -> bool:
    has_value = parameter.default is not None and parameter.default is not Parameter.empty
    return has_value or parameter.kind is Parameter.KEYWORD_ONLY


def _attribute(value: Any) -> Any:
    return arrays.from_tensor(value) if isinstance(value, tuple) else value


def _type_name(dtype: DTypeLike) -> str:
    element = _element_types.of_argument(dtype)
    return {"float": "float32", "double": "float64"}.get(element.name, element.name)


def _results(result: Any, kinds: type | tuple[type, ...], expected: str) -> list[Any]:
    results = list(result) if isinstance(result, tuple | list) else [result]
    for item in results:
        if not isinstance(item, kinds):
            kind = type(item).__name__
            raise TypeError(
                f"the function returned a value of type {kind}; it must give {expected}"
            )
    return results
