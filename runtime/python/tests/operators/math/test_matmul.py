"""Matrix products, at sizes that reach every tile and a split depth."""

import numpy as np
import pytest

from differential import Constant, check, draw


def product(a, b):
    wide = np.float64 if a.dtype.kind == "f" else a.dtype
    return [np.asarray(a.astype(wide) @ b.astype(wide)).astype(a.dtype)]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((300, 72), (72, 520)),
        ((2, 131, 68), (68, 60)),
        ((1, 2051), (2051, 7)),
        ((5, 1024), (1024, 64)),
        ((1, 1540), (1540, 68)),
        ((3, 1, 36), (36, 1031)),
        ((3, 1, 33, 17), (2, 17, 35)),
        ((70,), (3, 70, 9)),
        ((4, 9, 70), (70,)),
    ],
)
def test_float_products(left, right, dtype):
    rng = np.random.default_rng(0)
    a, b = draw(rng, left, dtype), draw(rng, right, dtype)
    check("MatMul", [a, b], expected=product(a, b))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64, np.float64])
def test_other_types_are_exact(dtype):
    rng = np.random.default_rng(1)
    a, b = draw(rng, (2, 9, 37), dtype), draw(rng, (37, 11), dtype)
    check("MatMul", [a, b], expected=product(a, b))


@pytest.mark.parametrize(("left", "right"), [((3, 0), (0, 4)), ((0, 5), (5, 4)), ((3, 5), (5, 0))])
def test_empty_operands(left, right):
    a, b = np.ones(left, np.float32), np.ones(right, np.float32)
    check("MatMul", [a, b], expected=product(a, b))


def test_infinity_stays_in_its_row():
    a, b = np.ones((6, 19), np.float32), np.ones((19, 5), np.float32)
    a[2, 0], a[4, 18] = np.inf, np.nan
    check("MatMul", [a, b], expected=product(a, b))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("depth", [19, 20, 24, 64])
def test_what_is_fetched_past_the_edges_does_not_count(depth, dtype):
    a, b = np.ones((40, depth), dtype), np.ones((depth, 24), dtype)
    a[0, 0] = a[-1, -1] = b[0, 0] = b[-1, -1] = np.inf
    check("MatMul", [a, b], expected=product(a, b))


@pytest.mark.parametrize("weight", [np.asarray, Constant])
@pytest.mark.parametrize(("transpose_a", "transpose_b"), [(0, 1), (1, 0), (1, 1)])
def test_gemm(transpose_a, transpose_b, weight):
    rng = np.random.default_rng(2)
    a = draw(rng, (36, 45) if transpose_a else (45, 36))
    b = draw(rng, (52, 36) if transpose_b else (36, 52))
    inputs = [a, weight(b), draw(rng, (45, 1))]
    check("Gemm", inputs, transA=transpose_a, transB=transpose_b, alpha=0.5, beta=-2.0)
