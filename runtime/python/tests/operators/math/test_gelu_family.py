"""The operators of com.microsoft that add a bias, apply a GELU, or both."""

import numpy as np
import pytest

from differential import check, draw, on_onnxruntime, single_node

MICROSOFT = {"domain": "com.microsoft"}
SHAPE = (2, 5, 38)


def draw_all(*shapes):
    rng = np.random.default_rng(0)
    return [2 * draw(rng, shape) for shape in shapes]


@pytest.mark.parametrize(
    ("op", "shapes", "attributes"),
    [
        ("Gelu", [SHAPE], {}),
        ("BiasGelu", [SHAPE, 38], {}),
        ("FastGelu", [SHAPE], {}),
        ("FastGelu", [SHAPE, 38], {}),
        ("QuickGelu", [SHAPE], {}),
        ("QuickGelu", [SHAPE], {"alpha": -0.5}),
    ],
)
def test_gelus(op, shapes, attributes):
    check(op, draw_all(*shapes), **attributes, **MICROSOFT)


def test_bias_add():
    x, bias, skip = draw_all(SHAPE, 38, SHAPE)
    check("BiasAdd", [x, bias, skip], expected=[x + bias + skip], **MICROSOFT)


def test_bias_split_gelu_gates_with_the_second_half():
    x, bias = draw_all(SHAPE, 38)
    value, gate = np.split(x + bias, 2, -1)
    (gate,) = on_onnxruntime(*single_node("Gelu", [gate]))
    check("BiasSplitGelu", [x, bias], expected=[value * gate], **MICROSOFT)
