"""`float64` in shaders: its last bits, its special values, and which nodes the host keeps.

The sizes are small enough that a software driver does not leave them to the host.
"""

import json
import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import opweave
from differential import Constant, check, check_model, draw, parse, run, single_node
from opweave._native import Device

DEVICE = Device({"tier": "native"})
pytestmark = pytest.mark.skipif(not DEVICE.has_f64, reason="the adapter has no f64")

RNG = np.random.default_rng(0)
TINY = np.finfo(np.float64).smallest_normal
SIZES = [0, 5e-324, 1e-310, TINY, 1e-200, 1e-17, 0.5, 1, 1.5, 2, 2.5, 3, 709.7, 745, 2.0**52 + 1]
SIZES += [1e22, np.finfo(np.float64).max, np.inf]
SPECIAL = np.array([*SIZES, *np.negative(SIZES, dtype=np.float64), np.nan])


def spread(low, high, count=2000):
    """Numbers of either sign, from 2 to the power `low` to 2 to the power `high`."""
    return RNG.choice([-1, 1], count) * np.exp2(RNG.uniform(low, high, count))


def host_nodes(model, feed, tmp_path, tier="native"):
    options = opweave.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    providers = [("WebGpuExecutionProvider", {"tier": tier})]
    session = opweave.InferenceSession(model.SerializeToString(), options, providers)
    session.run(None, feed)
    events = json.loads(Path(session.end_profiling()).read_text())
    return [
        event["name"] for event in events if event["args"] == {"provider": "CPUExecutionProvider"}
    ]


def assert_within(ulps, got, want):
    """Signs, infinities and NaNs are the same. A driver may take a subnormal result for 0."""
    assert got.dtype == want.dtype
    if want.dtype == bool:
        np.testing.assert_array_equal(got, want)
        return
    finite, number = np.isfinite(want), ~np.isnan(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    np.testing.assert_array_equal(np.signbit(got[number]), np.signbit(want[number]))
    got, want = got[finite], want[finite]
    allowed = np.where(abs(want) < TINY, TINY * (ulps > 0), ulps * np.spacing(abs(want) / 2) * 2)
    wrong = ~(abs(got - want) <= allowed)
    assert not wrong.any(), (got[wrong], want[wrong])


@pytest.mark.parametrize(
    ("op", "function", "ulps"),
    [
        ("Neg", np.negative, 0),
        ("Abs", np.abs, 0),
        ("Floor", np.floor, 0),
        ("Ceil", np.ceil, 0),
        ("Round", np.rint, 0),
        ("Sqrt", np.sqrt, 0),
        ("IsNaN", np.isnan, 0),
        ("Exp", np.exp, 2),
        ("Log", np.log, 2),
        ("Tanh", np.tanh, 4),
        ("Sin", np.vectorize(lambda x: math.sin(x) if np.isfinite(x) else np.nan), 3),
        ("Cos", np.vectorize(lambda x: math.cos(x) if np.isfinite(x) else np.nan), 3),
        ("Atan", np.arctan, 3),
        ("Asin", np.arcsin, 4),
        ("Acos", np.arccos, 4),
        ("Erf", np.vectorize(math.erf), 3),
        ("Softplus", lambda x: np.logaddexp(x, 0), 4),
    ],
)
def test_a_function(op, function, ulps):
    x = np.concatenate([SPECIAL, spread(-1022, 1023), spread(-60, 10), spread(-2, 3)])
    with np.errstate(all="ignore"):
        assert_within(ulps, run(*single_node(op, [x]))[0], function(x))


@pytest.mark.parametrize(
    ("op", "function", "ulps"),
    [
        ("Div", np.divide, 0.01),
        ("Mod", np.fmod, 0),
        ("Pow", np.power, 3),
        ("Less", np.less, 0),
        ("LessOrEqual", np.less_equal, 0),
        ("Equal", np.equal, 0),
    ],
)
def test_a_function_of_two(op, function, ulps):
    first, second = np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1))
    a = np.concatenate([first, spread(-1022, 1023), spread(-1022, 1023), spread(-1, 1)])
    b = np.concatenate([second, spread(-1022, 1023), spread(-4, 1), spread(0, 11)])
    (got,) = run(*single_node(op, [a, b], **({"fmod": 1} if op == "Mod" else {})))
    with np.errstate(all="ignore"):
        assert_within(ulps, got, function(a, b))


def test_the_angle_that_is_nearest_to_a_multiple_of_a_quarter_turn():
    (got,) = run(*single_node("Cos", [np.array([6381956970095103 * 2.0**797])]))
    assert_within(2, got, np.array([-4.687165924254627611e-19]))


def test_whole_powers_are_exact():
    base, exponent = np.meshgrid(np.arange(-20.0, 21), np.arange(12.0))
    want = base.astype(np.int64) ** exponent.astype(np.int64)
    np.testing.assert_array_equal(run(*single_node("Pow", [base, exponent]))[0], want)


def test_each_operation_of_a_fused_chain_is_rounded():
    feed = {name: np.append(spread(-9, 9), [np.inf, np.nan, 0]) for name in "abc"}
    text = "p = Mul(a, b) s = Add(p, c) d = Sub(s, c) z = Sub(d, d) m = Max(z, d) y = Min(m, a)"
    a, b, c = feed.values()
    with np.errstate(all="ignore"):
        d = a * b + c - c
        want = np.minimum(np.maximum(d - d, d), a)
    np.testing.assert_array_equal(run(parse(text, feed), feed)[0], want)


@pytest.mark.parametrize(
    "dtype",
    [np.float32, np.float16, ml_dtypes.bfloat16, np.int64, np.uint64, np.int32, np.uint8, bool],
)
def test_casts_are_those_of_the_host(dtype):
    ties = np.outer([1 + 2.0**-24, 1 + 2.0**-11, 2.0**-150, 2.0**63], [1 - 2e-16, 1, 1 + 2e-16])
    feed = {
        "x": np.concatenate([SPECIAL, ties.flat, spread(-160, 130), spread(-2, 66)]),
        "z": np.append(draw(RNG, 999, dtype), np.array(1e-40).astype(dtype)),
    }
    own = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    text = f"n = Cast<to={own}>(x) y = Cast<to=11>(n) w = Cast<to=11>(z)"
    model = parse(text, feed, ["n", "y", "w"])
    for got, want in zip(run(model, feed), run(model, feed, tier="baseline"), strict=True):
        np.testing.assert_array_equal(got.astype(np.float64), want.astype(np.float64))
        assert got.dtype.kind not in "iu" or (got == want).all()


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((70, 37), (37, 131)),
        ((3, 1, 9, 20), (2, 20, 11)),
        ((17, 1001), (1001, 9)),
        ((50,), (50, 3)),
    ],
)
def test_products(left, right):
    a, b = RNG.standard_normal(left), RNG.standard_normal(right)
    a.flat[-1], b.flat[0] = np.inf, np.nan
    for operand in (b, Constant(b)):
        (got,) = run(*single_node("MatMul", [a, operand]))
        np.testing.assert_allclose(got, a @ b, rtol=1e-13, atol=1e-12)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMin"])
def test_reductions_keep_nan_and_infinity(op):
    x = RNG.standard_normal((5, 9001))
    x[1, 77], x[2, -1], x[3, :2] = np.nan, -np.inf, [np.inf, -np.inf]
    with np.errstate(all="ignore"):
        want = {"ReduceSum": np.sum, "ReduceMin": np.min}[op](x, 1, keepdims=True)
    check(op, [x, Constant([1])], expected=[want])


def network(rows):
    text = """
        wide = Cast<to=11>(x)
        p = MatMul(wide, w)
        t = Tanh(p)
        r = Add(t, wide)
        q = MatMul(r, w)
        joined = Concat<axis=1>(q, r)
        flat = Reshape(joined, shape)
        sums = CumSum(flat, one)
        y = Softmax(sums)
    """
    feed = {"x": draw(RNG, (rows, 16))}
    constants = {"w": RNG.standard_normal((16, 16)), "shape": [-1, 8], "one": 1}
    return parse(text, feed, constants=constants), feed


def test_a_network_stays_on_the_gpu_unless_the_tier_has_no_f64(tmp_path):
    model, feed = network(20)
    check_model(model, feed)
    assert host_nodes(model, feed, tmp_path) == []
    assert len(host_nodes(model, feed, tmp_path, "baseline")) >= 8


def test_a_large_network_runs_in_one_place(tmp_path):
    model, feed = network(5000)
    check_model(model, feed)
    everything = host_nodes(model, feed, tmp_path, "baseline")
    assert host_nodes(model, feed, tmp_path) == (everything if DEVICE.kind == "software" else [])
