"""Element-wise operators at the edges of their types."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from differential import Constant, draw, run, single_node
from gpu_and_host import check_both, within

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SPECIAL = [0, 0.5, 1, 1.5, 2, 2.5, 3, 64, 65, np.inf, np.nan]


def floats():
    """Both signs of special values, of moderate ones, and of every magnitude."""
    rng = np.random.default_rng(0)
    near_one = 1 + rng.uniform(-1e-3, 1e-3, 20)
    sizes = np.r_[SPECIAL, near_one, rng.uniform(0, 12, 300), 10 ** rng.uniform(-30, 38, 400)]
    return np.r_[sizes, -sizes].astype(np.float32)


def integers(dtype):
    """The ends of the type, small numbers, and numbers of every length."""
    rng, limits = np.random.default_rng(1), np.iinfo(dtype)
    edges = [limits.min, limits.max, -3, -2, -1, 0, 1, 2, 7, 8, 31, 32, 33, 63, 64, 2**32]
    edges = np.array([n for n in edges if limits.min <= n <= limits.max], dtype)
    return np.r_[edges, draw(rng, 25, dtype) >> rng.integers(0, limits.bits, 25).astype(dtype)]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


FUNCTIONS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Erf": np.vectorize(math.erf),
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Reciprocal": np.reciprocal,
    "Round": np.round,
    "Sigmoid": sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_functions_are_accurate_at_every_magnitude(op):
    x = floats()
    want = FUNCTIONS[op](x.astype(np.float64)).astype(np.float32)
    check_both(op, [x], want, compare=within(1e-5))


@pytest.mark.parametrize("op", ["Sinh", "Cosh"])
@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 89.41), (np.float64, 710.47)])
def test_hyperbolic_functions_overflow_only_with_their_result(op, dtype, limit):
    sizes = np.r_[39.9, 40.1, np.linspace(limit - 1, limit, 9), limit + 0.02]
    x = np.r_[sizes, -sizes].astype(dtype)
    check_both(op, [x], FUNCTIONS[op](x.astype(np.float64)).astype(dtype), compare=within(1e-5))


def test_powers_with_huge_exponents():
    base = np.float32([-1, 1, -0.99, -1.01, 0.99, 1.01])[:, None]
    exponent = np.float32([3e38, -3e38, 2**24, 2**24 - 1, 1 - 2**24, 2**23 - 0.5])
    check_both("Pow", [base, exponent], base**exponent, compare=within(0))


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_stays_finite(approximate):
    x = np.r_[np.linspace(-8, 8, 101), 1e4, -1e4, 1e30, -1e30].astype(np.float32)
    check_both("Gelu", [x], approximate=approximate)


def test_gelu_is_good_to_rounding():
    x = np.linspace(-6, 0, 1001, dtype=np.float32)
    want = [value * math.erfc(-value / 2**0.5) / 2 for value in x.tolist()]
    (got,) = run(*single_node("Gelu", [x]))
    assert np.abs(got - want).mean() < 1.5e-8


@pytest.mark.parametrize(("op", "function"), [("Div", np.divide), ("Sqrt", np.sqrt)])
def test_quotients_and_roots_are_rounded_correctly(op, function):
    """A quantizer turns the last bit into a whole step. A GPU may miss a rare near tie."""
    inputs = np.abs(draw(np.random.default_rng(0), (function.nin, 10_000)))
    (got,) = run(*single_node(op, inputs))
    assert np.mean(got != function(*inputs)) < 1e-3


@pytest.mark.parametrize(
    ("op", "function", "attributes", "rtol"),
    [
        ("Div", np.divide, {}, 2e-7),
        ("Pow", np.power, {}, 3e-5),
        ("Mod", np.mod, {}, 0),
        ("Mod", np.fmod, {"fmod": 1}, 0),
        ("Min", np.minimum, {}, 0),
        ("LessOrEqual", np.less_equal, {}, 0),
        ("Equal", np.equal, {}, 0),
    ],
)
def test_pairs_of_floats(op, function, attributes, rtol):
    sizes = np.r_[SPECIAL, floats()[11:731:20]]
    x = np.r_[sizes, -sizes].astype(np.float32)
    check_both(op, [x[:, None], x], function(x[:, None], x), compare=within(rtol), **attributes)


def test_exact_quotients_and_roots_are_exact():
    n = np.arange(1, 4096, dtype=np.float32)
    check_both("Div", [n * n[::-1], n], n[::-1], compare=within(0))
    check_both("Sqrt", [n * n], n, compare=within(0))
    check_both("Pow", [n * n, np.float32(0.5)], n, compare=within(0))


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def power(a, b):
    return pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0


INTEGER_RULES = {
    "Sub": ("Sub", {}, lambda a, b: a - b),
    "Mul": ("Mul", {}, lambda a, b: a * b),
    "Div": ("Div", {}, truncated),
    "Mod": ("Mod", {}, lambda a, b: a % b),
    "Max": ("Max", {}, max),
    "Pow": ("Pow", {}, power),
    "left": ("BitShift", {"direction": "LEFT"}, lambda a, b: a << (b if 0 <= b < 64 else 64)),
    "right": ("BitShift", {"direction": "RIGHT"}, lambda a, b: a >> (b if 0 <= b < 64 else 64)),
}


@pytest.mark.parametrize(
    ("rule", "dtype"),
    [
        (rule, dtype)
        for rule in INTEGER_RULES
        for dtype in ["int8", "int32", "int64", "uint64"]
        if rule != "Pow" or dtype in ("int32", "int64")
    ],
)
def test_pairs_of_integers_wrap(rule, dtype):
    op, attributes, function = INTEGER_RULES[rule]
    x = integers(dtype)
    y = x[x != 0] if op in ("Div", "Mod") else x
    exact = [[function(a, b) % 2**64 for b in y.tolist()] for a in x.tolist()]
    check_both(op, [x[:, None], y], np.array(exact, np.uint64).astype(dtype), **attributes)


def test_a_whole_float_exponent_keeps_an_integer_exact():
    inputs = [np.array([3, 7, 16]), np.array([39, 22, 0.5], np.float32)]
    check_both("Pow", inputs, np.array([3**39, 7**22, 4]))


def test_more_inputs_than_bindings_accumulate_in_float32():
    inputs = [np.full(5, 60000, np.float16)] * 19
    check_both("Mean", inputs, inputs[0])


def test_clip_takes_bounds_of_any_size_or_none():
    x = integers("int64")
    check_both("Clip", [x, np.int64(-(2**40)), Constant(2**33)], x.clip(-(2**40), 2**33))
    check_both("Clip", [floats(), None, np.float32(0.04)], np.minimum(floats(), np.float32(0.04)))


def cast(x, dtype, want, **attributes):
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    compare = {"compare": within(0)} if "float" in np.dtype(dtype).name else {}
    check_both("Cast", [x], want, to=to, **compare, **attributes)


NARROW_FLOATS = [
    "float16",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float4_e2m1fn",
]


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_narrow_floats_decode_and_round_to_even(name):
    dtype = np.dtype(name)
    step = 7 if dtype.itemsize == 2 else 1
    codes = np.arange(0, 2 ** ml_dtypes.finfo(dtype).bits - 1, step).astype(f"u{dtype.itemsize}")
    low, high = (c.view(dtype).astype(np.float32) for c in (codes, codes + 1))
    cast(codes.view(dtype), np.float32, low)

    ties = low / 2 + high / 2
    x = np.r_[low, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), floats()]
    x = x if np.isnan(dtype.type(np.nan)) else x[~np.isnan(x)]
    cast(x, dtype, x.astype(dtype), saturate=0)


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_powers_of_two_round_as_asked(mode):
    x = floats()[np.isfinite(floats()) & (floats() > 0)]
    check_both("Cast", [x], to=TensorProto.FLOAT8E8M0, round_mode=mode, compare=within(0))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("int64", "float32"),
        ("uint64", "float32"),
        ("uint32", "float32"),
        ("int64", "int8"),
        ("int8", "uint64"),
        ("uint32", "int64"),
        ("int64", "bool"),
        ("int16", "int4"),
        ("int32", "uint2"),
    ],
)
def test_integers_cast_as_in_numpy(source, target):
    cast(integers(source), target, integers(source).astype(target))


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64", "uint64"])
def test_floats_truncate(dtype):
    x, limits = floats(), np.iinfo(dtype)
    x = x[(x > limits.min - 1) & (x < limits.max)]
    cast(x, dtype, x.astype(dtype))


@pytest.mark.parametrize(
    ("source", "target"),
    [("int32", "float32"), ("uint16", "float16"), ("int64", "uint64"), ("int64", "float64")],
)
def test_bit_cast_goes_both_ways(source, target):
    x = integers(source)
    for a, b in [(x, x.view(target)), (x.view(target), x)]:
        check_both("BitCast", [a], b, to=helper.np_dtype_to_tensor_dtype(b.dtype))
