"""The host's loops and matrix library, at sizes that take several blocks and several threads."""

import numpy as np
import pytest

from differential import Constant, assert_same, on_onnx_reference, parse, run, single_node

RNG = np.random.default_rng(0)


def doubles(*shape):
    return RNG.standard_normal(shape)


def check(op, inputs, want, **attributes):
    (got,) = run(*single_node(op, inputs, **attributes))
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-11)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((420, 420), (420, 420)),
        ((7, 101, 90), (90, 130)),
        ((3, 1, 67, 200), (5, 200, 41)),
        ((33,), (4, 33, 5)),
        ((6, 33), (33,)),
        ((4, 0), (0, 3)),
    ],
)
def test_products(left, right):
    a, b = doubles(*left), doubles(*right)
    check("MatMul", [a, b], a @ b)
    check("MatMul", [a, Constant(b)], a @ b)


def test_a_product_of_transposed_operands():
    a, b, c = doubles(70, 300), doubles(250, 70), doubles(250)
    check("Gemm", [a, Constant(b), c], 0.5 * a.T @ b.T + c, transA=1, transB=1, alpha=0.5)


@pytest.mark.parametrize("group", [1, 2])
def test_a_convolution(group):
    inputs = [doubles(2, 4, 9, 8), doubles(6, 4 // group, 3, 2), doubles(6)]
    attributes = {"group": group, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}
    (want,) = on_onnx_reference(*single_node("Conv", inputs, **attributes))
    check("Conv", inputs, want, **attributes)


@pytest.mark.parametrize("shape", [(3,), (331, 1), (301, 1, 1), ()])
def test_a_map_that_broadcasts(shape):
    a, b = doubles(301, 331, 3), doubles(*shape)
    check("Sub", [a, np.asarray(b)], a - b)


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize(("op", "function"), [("ReduceMean", np.mean), ("ReduceMax", np.max)])
def test_reductions(op, function, axes):
    x = doubles(301, 331, 3)
    check(op, [x, Constant(np.array(axes))], function(x, axes, keepdims=True))


def test_cheap_maps_reach_every_kind_of_reader_and_no_output_follows_its_input():
    text = """
        wide = Cast<to=11>(x)
        centred = Sub(wide, mean)
        square = Mul(centred, centred)
        sums = ReduceSum(square)
        turned = Transpose(centred)
        mixed = Add(turned, square)
        product = MatMul(wide, mean)
    """
    feed, mean = {"x": RNG.integers(0, 256, (401, 401), np.uint8)}, doubles(401)
    outputs = ["square", "sums", "mixed", "product"]
    centred = feed["x"] - mean
    want = [centred**2, np.sum(centred**2, keepdims=True), centred.T + centred**2, feed["x"] @ mean]
    got = run(parse(text, feed, outputs, {"mean": mean}), feed, tier="baseline")
    feed["x"][:] = 0
    assert_same(got, want)
