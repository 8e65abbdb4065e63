"""A large Concat of whole quads has a shader of its own."""

import numpy as np
import pytest

from differential import check, check_model, draw, parse

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("axis", "sizes"), [(0, [3, 8]), (1, [9, 1, 5]), (2, [4, 64, 8, 12, 4, 4])]
)
def test_operands_of_different_sizes(axis, sizes, dtype):
    shapes = [[*[67, 71, 68][:axis], size, *[67, 71, 68][axis + 1 :]] for size in sizes]
    inputs = [
        draw(RNG, [n * (4 if at == axis else 1) for at, n in enumerate(s)], dtype) for s in shapes
    ]
    check("Concat", inputs, axis=axis)


def test_operands_that_lie_differently_and_fused_neighbours():
    feed = {"a": draw(RNG, (1, 67, 69, 48)), "b": draw(RNG, (1, 12, 67, 69))}
    text = """
        channels = Transpose<perm = [0, 3, 1, 2]>(a)
        positive = Relu(channels)
        joined = Concat<axis = 1>(b, positive, b)
        y = Neg(joined)"""
    check_model(parse(text, feed), feed)
