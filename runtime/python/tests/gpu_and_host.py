"""Runs a node in a shader and in the host's interpreter, which must both give NumPy's answer."""

import numpy as np

from differential import Constant, assert_same, on_onnx_reference, run, single_node

NEWEST_OPSET = 29


def check_both(op, inputs, want=None, *, compare=assert_same, opset=NEWEST_OPSET, **node):
    """`want` is the output or a list of them, and by default what ONNX's reference gives."""
    model, feed = single_node(op, inputs, opset=opset, **node)
    with np.errstate(all="ignore"):
        want = on_onnx_reference(model, feed) if want is None else want
    want = want if isinstance(want, list) else [want]
    compare(run(model, feed, tier="baseline"), want)

    constants = [x if isinstance(x, Constant | None) else Constant(x) for x in inputs]
    compare(run(*single_node(op, constants, opset=opset, **node), tier="baseline"), want)


def within(rtol):
    """A comparison in which every element has this relative error at most, down to denormals."""

    def compare(outputs, wanted):
        for got, want in zip(outputs, wanted, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, atol=2e-38)

    return compare
