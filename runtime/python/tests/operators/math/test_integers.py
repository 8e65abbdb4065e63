"""Integers keep their last digit, and a division of them by zero fails the run."""

import decimal
import math

import numpy as np
import pytest

import opweave
from differential import TIERS, Constant, check, draw, open_session, parse, run, single_node
from gpu_and_host import check_both, within

TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
LONG_TYPES = TYPES[4:]
DIVISIONS = [("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})]


def fails_by_zero():
    return pytest.raises(opweave.Error, match="divided by zero")


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("op", "attributes"), DIVISIONS)
def test_a_zero_divisor_fails_only_its_run(op, attributes, dtype):
    a, b = np.arange(7, 14, dtype=dtype), np.full(7, 3, dtype)
    model, feed = single_node(op, [a, b], **attributes)
    session = open_session(model)
    with fails_by_zero():
        session.run(None, feed | {"x1": np.r_[b[:-1], 0].astype(dtype)})
    np.testing.assert_array_equal(session.run(None, feed)[0], a // b if op == "Div" else a % b)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("length", [1, 3, 5000])
@pytest.mark.parametrize("wrap", [np.asarray, Constant])
def test_a_constant_zero_divisor_fails(wrap, length, optimize):
    ones = np.ones(length, np.int64)
    with fails_by_zero():
        run(*single_node("Div", [wrap(ones), Constant(np.r_[ones[1:], 0])]), optimize=optimize)


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize(
    "text",
    [
        "y = Div(a, b)",
        "d = Mul(b, b) y = Mod(a, d)",
        "d = MatMul(b, b) y = Div(a, d)",
        "d = ReduceMax<axes = [1]>(b) y = Div(a, d)",
        "q = Div(a, b) y = ReduceSum(q)",
        "q = Div(a, b) f = Cast<to = 1>(q) y = Softmax(f)",
        "f = Cast<to = 1>(b) p = MatMul(f, f) d = Cast<to = 6>(p) y = Div(a, d)",
    ],
)
def test_only_elements_of_the_divisor_are_checked(text, tier):
    """What lies past the end of a tensor is zero at first, and later what a larger run left."""
    ones = np.ones((1, 1), np.int32)
    session = open_session(parse(text, {"a": ones, "b": ones}, opset=17), tier)
    for size in [7, 5, 12, 1]:
        a = np.full((size, size), 99, np.int32)
        session.run(None, {"a": a, "b": a // 33})
        with fails_by_zero():
            session.run(None, {"a": a, "b": a * 0})


def test_a_division_that_is_not_reached_does_not_fail():
    text = """y = If(divides) <
        then_branch = t () => (int64 q) { q = Div(one, zero) },
        else_branch = e () => (int64 p) { p = Identity(one) }>"""
    feed = {"divides": np.array(False)}
    assert run(parse(text, feed, constants={"one": 1, "zero": 0}), feed) == [1]


@pytest.mark.parametrize("exponent_type", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("dtype", "base", "exponent", "want"),
    [
        ("int32", [100, 10_000, 99, 0, 1], 1.5, [1000, 10**6, 985, 0, 1]),
        ("int32", [46_340**2, 46_340**2 - 1], 0.5, [46_340, 46_339]),
        ("int64", [3_037_000_499**2, 3_037_000_499**2 - 1], 0.5, [3_037_000_499, 3_037_000_498]),
        ("int64", [81**4, 81**4 - 1, 10**12], 0.25, [81, 80, 1000]),
        ("int64", [3, -3], 39, [3**39, -(3**39)]),
        ("int64", [2**62 + 1], 1, [2**62 + 1]),
        ("int32", [1, 4], -0.5, [1, 0]),
    ],
)
def test_an_integer_to_the_power_of_a_float(dtype, base, exponent, want, exponent_type):
    base, want = np.array(base, dtype), np.array(want, dtype)
    check_both("Pow", [base, np.full(base.shape, exponent, exponent_type)], want)
    check_both("Pow", [base, Constant(exponent, exponent_type)], want)


def test_an_exponent_may_be_longer_than_its_base():
    base = np.int32([[0], [-1], [2]])
    want = np.int32([[0, 0], [1, -1], [0, 0]])
    check_both("Pow", [base, np.int64([2**32, 2**32 + 1])], want)
    check_both("Pow", [base, np.uint64([2**63, 2**63 + 1])], want)
    check_both("Pow", [base[:2], np.float32([3e38])], want[:2, :1])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("odd", [np.int32(2**24 + 1), np.int64(2**53 + 1), np.uint64(2**64 - 1)])
def test_a_long_odd_exponent_keeps_the_sign(dtype, odd):
    base = np.array([[-1], [1], [-2], [-0.5]], dtype)
    want = np.array([[-1, 1], [1, 1], [-np.inf, np.inf], [0, 0]], dtype)
    check_both("Pow", [base, np.array([odd, odd - 1])], want, compare=within(0))
    check_both("Pow", [base, Constant(odd)], want[:, :1], compare=within(0))


def rows_of_every_magnitude(dtype, length):
    rng, limits = np.random.default_rng(length), np.iinfo(dtype)
    shifts = np.arange(0, limits.bits, 2, dtype)[:, None]
    ends = np.array([[limits.min], [limits.max], [0]], dtype).repeat(length, 1)
    return np.r_[ends, draw(rng, (len(shifts), length), dtype) >> shifts]


def log_sum_exp(row):
    peak = max(row)
    logarithm = math.log(math.fsum(math.exp(x - peak) for x in row))
    return int(peak + decimal.Decimal(logarithm))


EXACT = {
    "ReduceMean": lambda row: abs(sum(row)) // len(row) * (1 if sum(row) > 0 else -1),
    "ReduceL2": lambda row: math.isqrt(sum(x * x for x in row)),
    "ReduceLogSum": lambda row: int(math.log(sum(row))) if sum(row) > 0 else -math.inf,
    "ReduceLogSumExp": log_sum_exp,
}


@pytest.mark.parametrize("length", [1, 7, 300])
@pytest.mark.parametrize("dtype", ["int8", *LONG_TYPES])
@pytest.mark.parametrize("op", EXACT)
def test_reductions_are_exact_or_saturate(op, dtype, length):
    x, limits = rows_of_every_magnitude(dtype, length), np.iinfo(dtype)
    with decimal.localcontext(prec=60):
        want = [min(max(EXACT[op](row), limits.min), limits.max) for row in x.tolist()]
    check_both(op, [x, Constant([1])], np.array(want, dtype), keepdims=0)


def test_a_logarithm_steps_at_the_powers_of_e():
    above = np.array([[math.ceil(math.exp(power)), 0] for power in range(1, 33)])
    check_both("ReduceLogSum", [above, Constant([1])], np.arange(1, 33), keepdims=0)
    check_both("ReduceLogSum", [above - [0, 1], Constant([1])], np.arange(32), keepdims=0)


@pytest.mark.parametrize("op", EXACT)
@pytest.mark.parametrize("x", [[[-5, -5], [-5, -100], [2**24 + 1, 0]], [[], []]])
def test_reductions_truncate_as_in_onnx_runtime(op, x):
    check(op, [np.int32(x), Constant([1])])


def test_log_sum_exp_counts_what_lies_below_the_largest():
    """ONNX Runtime truncates each exponential, and so gives 5 and -5."""
    x = np.int32([[5, 4, 4, 4, 4, 4], [-5, -25, -99, -99, -99, -99]])
    check_both("ReduceLogSumExp", [x, Constant([1])], np.int32([[6], [-4]]))


@pytest.mark.parametrize("dtype", LONG_TYPES)
@pytest.mark.parametrize(("bias", "lambd"), [(0.0, 0.5), (1.5, 2.0), (-1.0, 1.5)])
def test_shrink_is_exact(dtype, bias, lambd):
    limits = np.iinfo(dtype)
    x = [n for n in [limits.min + 3, *range(-4, 5), limits.max - 3] if n >= limits.min]
    moved = [int(n - decimal.Decimal(math.copysign(1, n) * bias)) * (abs(n) > lambd) for n in x]
    check_both("Shrink", [np.array(x, dtype)], np.array(moved, dtype), bias=bias, lambd=lambd)


def test_a_fraction_of_an_integer_product_is_exact():
    check_both(
        "Gemm", [np.int32([[2**25 + 2]]), np.int32([[1]])], np.int32([[2**24 + 1]]), alpha=0.5
    )
