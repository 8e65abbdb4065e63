"""A large Concat of whole quads has a shader of its own, unless its parts are written in place."""

import numpy as np
import pytest

from differential import (
    TIERS,
    assert_same,
    check,
    check_model,
    draw,
    on_onnxruntime,
    open_session,
    parse,
)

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


def steps_of(session, feed):
    """The name of each dispatch's template."""
    inputs = session._input_converter.convert(feed)
    return [name for _, _, (name, _, _) in session._native_session.time_dispatches(inputs)]


def check_sizes(text, dtype, filters, outputs=("y",), concats=0):
    """Convolutions of 3 x 3 have the weights `w0`, `w1` and so on, with these shapes."""
    weights = {
        f"w{number}": draw(RNG, (*shape, 3, 3), dtype) / dtype(3 * shape[1] ** 0.5)
        for number, shape in enumerate(filters)
    }
    feeds = [{"x": draw(RNG, (1, 4, rows, 131), dtype)} for rows in (129, 133)]
    text = text.replace("Conv(", "Conv<pads = [1, 1, 1, 1]>(")
    model = parse(text, feeds[0], outputs, weights | {"sizes": [4, 16]})
    for tier in TIERS:
        session, unfused = open_session(model, tier), open_session(model, tier, optimize=False)
        for feed in feeds:
            # ONNX Runtime rounds float16 elsewhere, which a chain of convolutions makes visible.
            want = unfused.run(None, feed) if dtype == np.float16 else on_onnxruntime(model, feed)
            assert_same(session.run(None, feed), want)
    assert steps_of(session, feeds[0]).count("concat") == concats


def test_a_dense_block_writes_into_all_of_its_concatenations():
    text = """
        a = Conv(x, w0)
        b = Conv(a, w1)
        c = Relu(b)
        ac = Concat<axis = 1>(a, c)
        d = Conv(ac, w2)
        acd = Concat<axis = 1>(a, c, d)
        y = Conv(acd, w3)"""
    check_sizes(text, np.float32, [(12, 4), (4, 12), (8, 16), (4, 24)])


def test_a_split_of_float16_whose_parts_are_convolved_and_joined_again():
    text = """
        a = Conv(x, w0)
        narrow, wide = Split<axis = 1>(a, sizes)
        b = Conv(wide, w1)
        joined = Concat<axis = 1>(wide, b, narrow, b)
        y = Conv(joined, w2)"""
    check_sizes(text, np.float16, [(20, 4), (4, 16), (4, 28)])


def test_parts_that_are_outputs_too_along_an_outer_axis():
    text = "a = Conv(x, w0) b = Conv(x, w1) y = Concat<axis = 2>(a, b)"
    check_sizes(text, np.float32, [(8, 4), (8, 4)], outputs=["y", "b"])


def test_one_dispatch_joins_all_parts_if_one_is_an_input():
    text = "a = Conv(x, w0) joined = Concat<axis = 1>(a, x) y = Conv(joined, w1)"
    check_sizes(text, np.float32, [(12, 4), (4, 16)], concats=1)
