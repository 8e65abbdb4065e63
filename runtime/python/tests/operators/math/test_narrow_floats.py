"""Fusion lets narrow floats skip roundings, but none that an operator would show."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from differential import every_way, parse, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_every_way(text, feed, want, **model_fields):
    for [got] in every_way(text, feed, **model_fields):
        assert got.shape == want.shape
        np.testing.assert_array_equal(got.astype(np.float64), want.astype(np.float64))


# Each reads s, which is rounded, and a, which it mostly rounds to.
OBSERVERS = {
    "IsInf(s)": lambda s, a: np.isinf(s),
    "Equal(s, a)": np.equal,
    "Less(s, a)": np.less,
    "Greater(s, a)": np.greater,
    "LessOrEqual(a, s)": lambda s, a: a <= s,
    "GreaterOrEqual(a, s)": lambda s, a: a >= s,
    "Cast<to = 1>(s)": lambda s, a: s,
    "Floor(s)": lambda s, a: np.floor(s),
    "Ceil(s)": lambda s, a: np.ceil(s),
    "Round(s)": lambda s, a: np.round(s),
    "Mod<fmod = 1>(s, a)": np.fmod,
    "ThresholdedRelu<alpha = 3.0>(s)": lambda s, a: np.where(s > 3, s, 0),
    "Shrink<lambd = 3.0>(s)": lambda s, a: np.where(s > 3, s, 0),
}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("observer", OBSERVERS)
def test_a_sum_is_rounded_for_what_observes_it(observer, dtype):
    highest = float(ml_dtypes.finfo(dtype).max)
    a = np.array([3, 3, 2.5, highest, 1], dtype)
    b = np.array([1e-4, -1e-4, 1e-4, highest * float(ml_dtypes.finfo(dtype).eps) * 0.3, 1], dtype)
    want = OBSERVERS[observer]((a + b).astype(np.float32), a.astype(np.float32))
    assert_every_way(f"s = Add(a, b) y = {observer}", {"a": a, "b": b}, want)


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("s = Mul(x, x) y = Sign(s)", [1, 0, 1]),
        ("s = Mul(x, x) y = Cast<to = 9>(s)", [1, 0, 1]),
        ("s = Mul(x, x) y = NonZero(s)", [[0, 2]]),
        ("s = Mul(x, x) d = Sub(s, s) y = IsNaN(d)", [1, 0, 0]),
        ("s = Add(x, x) d = Sub(s, x) y = IsInf(d)", [1, 0, 0]),
        ("s = Sum(x, x) y = IsInf(s)", [1, 0, 0]),
        ("s = ReduceSumSquare(x) y = IsInf(s)", [1]),
        ("s = Mul(x, x) w = Cast<to = 1>(s) y = IsInf(w)", [1, 0, 0]),
    ],
)
def test_overflow_and_underflow_are_seen(text, want):
    assert_every_way(text, {"x": np.float16([40_000, 1e-4, 1])}, np.array(want))


def test_a_cast_to_an_integer_truncates_the_rounded_value():
    feed = {"a": np.float16([3, 2048]), "b": np.float16([-1e-4, 1])}
    assert_every_way("s = Add(a, b) y = Cast<to = 6>(s)", feed, np.int32([3, 2048]))


@pytest.mark.parametrize(("rows", "depth"), [(1, 8), (40, 8), (40, 2048)])
def test_a_product_that_overflows_is_infinite(rows, depth):
    feed = {"a": np.full((rows, depth), 100, np.float16), "b": np.zeros((depth, 16), np.float16)}
    feed["b"][:, 3] = 100
    want = np.tile(np.arange(16) == 3, (rows, 1))
    assert_every_way("p = MatMul(a, b) y = IsInf(p)", feed, want)


def test_arithmetic_alone_keeps_its_range():
    feed = {"x": np.float16([40_000])}
    assert run(parse("s = Add(x, x) r = Relu(s) y = Sub(r, x)", feed), feed) == [40_000]


def bit_cast(dtype):
    return f"BitCast<to = {helper.np_dtype_to_tensor_dtype(np.dtype(dtype))}>"


@pytest.mark.parametrize(
    "name",
    ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"],
)
def test_bit_cast_keeps_every_pattern(name):
    size = np.dtype(name).itemsize
    bits = np.arange(1, 256**size, dtype=f"u{size}").reshape(5, -1)
    floats, there, back = bits.view(name), bit_cast(name), bit_cast(bits.dtype)
    for text, x, want in [
        (f"y = {there}(x)", bits, floats),
        (f"y = {back}(x)", floats, bits),
        (f"f = {there}(x) y = {back}(f)", bits, bits),
        (f"n = BitwiseNot(x) f = {there}(n) t = Transpose(f) y = {back}(t)", bits, ~bits.T),
        (f"f = {there}(x) y = Cast<to = 9>(f)", bits[1:2], floats[1:2].astype(np.float32) != 0),
    ]:
        for [got] in every_way(text, {"x": x}, opset=26):
            assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes()), text


def test_bit_cast_reads_what_arithmetic_would_store():
    x = np.linspace(-300, 300, 101, dtype=np.float16)
    text = f"s = Mul(x, x) y = {bit_cast(np.int16)}(s)"
    assert_every_way(text, {"x": x}, (x * x).view(np.int16), opset=26)


def test_constants_that_differ_in_a_payload_stay_apart():
    a, b = np.uint16([[0x7C01], [0x7C02]]).view(np.float16)
    text = f"p = {bit_cast(np.uint16)}(a) q = {bit_cast(np.uint16)}(b) y = Sub(q, p)"
    assert_every_way(text, {"a": a, "b": b}, np.uint16([1]), opset=26)


def test_bit_cast_of_a_repeated_nan():
    feed = {"x": np.uint16([0x7C01]).view(np.float16), "shape": np.array([300, 1000])}
    text = f"wide = Expand(x, shape) y = {bit_cast(np.uint16)}(wide)"
    assert_every_way(text, feed, np.full((300, 1000), 0x7C01), opset=26)
