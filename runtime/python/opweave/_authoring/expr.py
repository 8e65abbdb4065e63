"""Element-wise expressions, which a kernel records and the GPU computes."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .. import _element_types
from .._element_types import ElementType

Operand: TypeAlias = "Expr | bool | int | float | np.generic"
# The operation, the positions of its operands among the terms before it, and what else it takes.
Term: TypeAlias = tuple[str, list[int], "bool | int | float | list[int] | None"]

_BOOL = _element_types.of_dtype(np.dtype(bool))
_COMPARISONS = {"eq", "lt", "le", "is_nan"}
_serials = itertools.count()


def _operator(operation: str, is_reflected: bool = False) -> Callable[[Expr, Operand], Expr]:
    def method(self: Expr, other: Operand) -> Expr:
        return _apply(operation, other, self) if is_reflected else _apply(operation, self, other)

    return method


class Expr:
    """An input of a kernel, or a computation on inputs: it has a shape and a type, but no values.

    It takes Python's operators, NumPy's element-wise functions, `np.where` and `np.clip`. Operands
    broadcast and must have one type; a Python number takes the type of the other operand.
    """

    def __init__(
        self,
        operation: str,
        operands: Sequence[Expr],
        argument: bool | float | list[int] | None,
        element: ElementType,
        shape: tuple[int, ...],
    ) -> None:
        self._operation, self._operands, self._argument = operation, operands, argument
        self._element, self._serial = element, next(_serials)
        self.shape = shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._element.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def astype(self, dtype: DTypeLike) -> Expr:
        """Convert as ONNX's Cast does."""
        element = _element_types.of_argument(dtype)
        return Expr("cast", [self], element.number, element, self.shape)

    def erf(self) -> Expr:
        """The error function."""
        return _apply("erf", self)

    def sigmoid(self) -> Expr:
        """`1 / (1 + exp(-x))`."""
        return _apply("sigmoid", self)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __and__, __rand__ = _operator("and"), _operator("and", True)
    __or__, __ror__ = _operator("or"), _operator("or", True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", True)
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    __lt__, __gt__ = _operator("lt"), _operator("lt", True)
    __le__, __ge__ = _operator("le"), _operator("le", True)
    __rpow__ = _operator("pow", True)

    def __pow__(self, other: Operand) -> Expr:
        is_square = not isinstance(other, Expr) and other == 2
        return self * self if is_square else _apply("pow", self, other)

    def __eq__(self, other: Operand) -> Expr:  # type: ignore[override]
        return _apply("eq", self, other)

    def __ne__(self, other: Operand) -> Expr:  # type: ignore[override]
        return ~(self == other)

    def __neg__(self) -> Expr:
        return _apply("neg", self)

    def __invert__(self) -> Expr:
        return _apply("not", self)

    def __abs__(self) -> Expr:
        return _apply("abs", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("an expression has no values yet; choose with np.where, or use host=True")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("an expression has no values yet; to compute on arrays, use host=True")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Expr:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _call(name, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Expr:
        return _call(function.__name__, args, kwargs)

    def __repr__(self) -> str:
        return f"Expr({self._element.dtype_name}{list(self.shape)})"


def input_of(position: int, element_number: int, shape: Sequence[int]) -> Expr:
    return Expr("input", [], position, _element_types.BY_NUMBER[element_number], tuple(shape))


def flatten(results: Sequence[Expr]) -> tuple[list[Term], list[int]]:
    """The terms that compute `results`, each after its operands, and each result's position."""
    found: dict[int, Expr] = {}
    pending = list(results)
    while pending:
        expr = pending.pop()
        if expr._serial not in found:
            found[expr._serial] = expr
            pending.extend(expr._operands)
    places = {serial: place for place, serial in enumerate(sorted(found))}
    terms = [
        (expr._operation, [places[it._serial] for it in expr._operands], expr._argument)
        for expr in map(found.__getitem__, places)
    ]
    return terms, [places[result._serial] for result in results]


def _lift(value: Operand) -> Expr:
    if isinstance(value, Expr):
        return value
    number = (
        value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
    )
    if not isinstance(number, int | float):
        kind = type(value).__name__
        raise TypeError(f"an expression takes inputs and numbers, not a value of type {kind}")
    dtype = {bool: "bool", int: "int64", float: "float32"}[type(number)]
    return Expr("number", [], number, _element_types.of_argument(dtype), ())


def _common_type(operands: Sequence[Expr]) -> ElementType:
    """It refuses what NumPy would compute in another type, and a shader would truncate."""
    typed = [it._element for it in operands if it._operation != "number"] or [operands[0]._element]
    if any(element != typed[0] for element in typed):
        names = " and ".join(element.dtype_name for element in typed)
        raise TypeError(f"the operands have different types, {names}; convert one with astype")
    if not _is_float(typed[0]) and any(isinstance(it._argument, float) for it in operands):
        raise TypeError(f"a float meets {typed[0].dtype_name}; convert that with astype")
    for operand in operands:
        if operand._operation == "number" and not _holds(typed[0], operand._argument):
            raise OverflowError(
                f"{operand._argument} lies outside the range of {typed[0].dtype_name}; "
                "convert the other operand with astype"
            )
    return typed[0]


def _holds(element: ElementType, number: object) -> bool:
    """Whether `number` would not wrap around in this type."""
    if element is _BOOL:
        return number in (0, 1)
    integer = re.fullmatch(r"(u?)int(\d+)", element.dtype_name)
    if integer is None or not isinstance(number, int):
        return True
    count = 1 << int(integer[2])
    least = 0 if integer[1] else -count // 2
    return least <= number < least + count


def _is_float(element: ElementType) -> bool:
    return "float" in element.dtype_name


def _apply(operation: str, *values: Operand) -> Expr:
    operands = [_lift(value) for value in values]
    element = _common_type(operands[1:] if operation == "select" else operands)
    if operation == "div" and not _is_float(element):
        raise TypeError(f"/ takes floats, not {element.dtype_name}; convert with astype")
    if element.dtype_name == "uint64":
        operands = [_with_signed_bits(operand) for operand in operands]
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    return Expr(operation, operands, None, _BOOL if operation in _COMPARISONS else element, shape)


def _with_signed_bits(operand: Expr) -> Expr:
    """The runtime's numbers are `int64`, and it would round a larger one to a float."""
    number = operand._argument
    if operand._operation == "number" and isinstance(number, int) and number >= 2**63:
        return _lift(number - 2**64)
    return operand


def _broadcast_to(x: Expr, shape: Sequence[int]) -> Expr:
    sizes = [int(size) for size in shape]
    if np.broadcast_shapes(x.shape, sizes) != tuple(sizes):
        raise ValueError(f"cannot broadcast {x.shape} to {tuple(sizes)}")
    return Expr("broadcast", [x], sizes, x._element, tuple(sizes))


def _clip(x: Expr, low: Operand | None, high: Operand | None) -> Expr:
    x = x if low is None else _apply("max", x, low)
    return x if high is None else _apply("min", x, high)


def _sign(x: Expr) -> Expr:
    rest = _apply("select", x < 0, -1, x) if _holds(x._element, -1) else x
    return _apply("select", x > 0, 1, rest)


def _call(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Expr:
    if kwargs:
        raise TypeError(f"in an expression, {name} takes no keyword argument")
    if name in _OPERATIONS:
        return _apply(_OPERATIONS[name], *args)
    if name in _FORMULAS:
        return _FORMULAS[name](*args)
    raise TypeError(f"an element-wise expression has no {name}; use a Dispatch, or host=True")


# By the names of NumPy's and SciPy's functions.
_OPERATIONS = {
    **{name: name for name in ("floor", "ceil", "sqrt", "exp", "sin", "cos", "tanh", "erf")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan")},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor")},
    "absolute": "abs",
    "add": "add",
    "divide": "div",
    "equal": "eq",
    "expit": "sigmoid",
    "expm1": "exp_m1",
    "fabs": "abs",
    "fmod": "rem",
    "invert": "not",
    "isnan": "is_nan",
    "left_shift": "shl",
    "less": "lt",
    "less_equal": "le",
    "log": "ln",
    "log1p": "ln_1p",
    "maximum": "max",
    "minimum": "min",
    "multiply": "mul",
    "negative": "neg",
    "power": "pow",
    "right_shift": "shr",
    "rint": "round",
    "round": "round",
    "subtract": "sub",
}
_FORMULAS: dict[str, Callable[..., Expr]] = {
    "broadcast_to": _broadcast_to,
    "clip": _clip,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "exp2": lambda x: 2**x,
    "greater": lambda a, b: _apply("lt", b, a),
    "greater_equal": lambda a, b: _apply("le", b, a),
    "isinf": lambda x: abs(x) == math.inf,
    "log10": lambda x: np.log(x) / math.log(10),
    "log2": lambda x: np.log(x) / math.log(2),
    "logical_and": lambda a, b: _lift(a).astype(bool) & _lift(b).astype(bool),
    "logical_not": lambda x: ~x.astype(bool),
    "logical_or": lambda a, b: _lift(a).astype(bool) | _lift(b).astype(bool),
    "not_equal": lambda a, b: _lift(a) != b,
    "reciprocal": lambda x: 1 / x,
    "sign": _sign,
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "square": lambda x: x * x,
    "tan": lambda x: np.sin(x) / np.cos(x),
    "where": lambda condition, a, b: _apply("select", _lift(condition).astype(bool), a, b),
}
