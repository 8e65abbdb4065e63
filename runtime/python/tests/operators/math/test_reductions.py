"""Reductions, scans, Einsum and Det."""

import numpy as np
import pytest

import opweave
from differential import Constant, check, draw, run, single_node
from gpu_and_host import check_both

REDUCTIONS = ["Sum", "Prod", "Min", "Max", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]


@pytest.mark.parametrize(("seed", "name"), list(enumerate(REDUCTIONS)))
def test_reductions_over_drawn_axes(seed, name):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.9, 1.1, rng.permutation([1, 3, 5, 37])).astype(np.float32)
    axes = (rng.permutation(4)[:2] - 4 * (seed % 2)).tolist()
    check_both(f"Reduce{name}", [x, Constant(axes)], keepdims=seed % 2)
    check_both(f"Reduce{name}", [x], axes=axes, keepdims=seed % 2, opset=11)


def test_an_integer_mean_does_not_overflow():
    x = np.full((2, 300), 2**31 - 1, np.int32)
    check_both("ReduceMean", [x, Constant([1])], x[:, :1])


def test_the_mean_of_nothing_is_zero():
    check("ReduceMean", [np.zeros((0, 3), np.float32), Constant([0])])


def test_log_sum_exp_of_infinities():
    x = np.array([[-np.inf, -np.inf], [np.inf, 1], [500, 500], [np.nan, 0]], np.float32)
    check_both("ReduceLogSumExp", [x, Constant([1])])


@pytest.mark.parametrize(("op", "last"), [("ArgMax", 0), ("ArgMin", 1)])
def test_extremes_break_ties_by_position_and_prefer_nan(op, last):
    x = np.random.default_rng(0).integers(0, 9, (3, 3001)).astype(np.float32)
    x[1, [70, 2900]] = np.nan
    check_both(op, [x], axis=-1, select_last_index=last)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "attributes"),
    [
        ((3, 5), 1, "int32", {}),
        ((7, 100), 1, "int64", {"exclusive": 1}),
        ((2, 9001), -1, "int64", {"reverse": 1}),
        ((2, 700, 3), 1, "int32", {"exclusive": 1, "reverse": 1}),
        ((2, 0, 3), 1, "int32", {"reverse": 1}),
        ((301, 2), 0, "float64", {}),
    ],
)
def test_cumulative_sums(shape, axis, dtype, attributes):
    x = draw(np.random.default_rng(0), shape, dtype)
    check_both("CumSum", [x, Constant(axis)], **attributes)


@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax_spans_later_axes_only_before_opset_13(opset):
    x = np.random.default_rng(0).integers(0, 5, (2, 7, 9)).astype(np.float32)
    check("Hardmax", [x], axis=1, opset=opset)


def test_a_scan_of_three_levels():
    x = draw(np.random.default_rng(0), (70_000, 2), np.int32)
    check("CumSum", [x, Constant(0)], expected=[x.cumsum(0, np.int32)])


def test_cumulative_products_and_logarithms():
    rng = np.random.default_rng(0)
    check_both("CumProd", [draw(rng, 300, np.int32) | 1, Constant(0)], exclusive=1)
    x = 100 * draw(rng, (3, 300))
    x[0, :40], x[1, [9, 99]], x[2, 200] = -np.inf, np.inf, np.nan
    with np.errstate(invalid="ignore"):
        check_both("LogCumSumExp", [x], np.logaddexp.accumulate(x, 1), axis=1)


@pytest.mark.parametrize(
    ("equation", "shapes", "dtype"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 17, 8), (2, 3, 9, 8)], "float32"),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)], "float32"),
        ("ab,cd,bc->da", [(2, 3), (4, 5), (3, 4)], "int64"),
        ("iij,jk->i", [(3, 3, 4), (4, 2)], "float64"),
        ("bA,", [(2, 3), ()], "float32"),
        ("ij,jk->ik", [(2, 0), (0, 3)], "float32"),
        ("ij,ij->i", [(2, 1), (2, 3)], "float32"),
    ],
)
def test_einsum(equation, shapes, dtype):
    rng = np.random.default_rng(0)
    inputs = [draw(rng, shape, dtype) for shape in shapes]
    check_both("Einsum", inputs, np.einsum(equation, *inputs), equation=equation)


@pytest.mark.parametrize(
    "equation", ["ij", "ij,jk->ii", "ij,jk->x", "i,jk", "ii,jk", "ij,j.k", "ij,ik"]
)
def test_a_wrong_equation_is_refused(equation):
    inputs = [np.ones((2, 3), np.float32), np.ones((3, 4), np.float32)]
    with pytest.raises(opweave.Fail, match="equation"):
        run(*single_node("Einsum", inputs, equation=equation))


def test_determinants_pivot():
    x = draw(np.random.default_rng(0), (2, 3, 4, 4))
    x[0, 0, 0, 0], x[0, 1, :, 1], x[0, 2] = 0, 0, np.eye(4)[[1, 2, 3, 0]]
    check_both("Det", [x], np.linalg.det(x))
