"""Attention skips the keys that a spelled-out mask hides from a whole tile of queries."""

import numpy as np
import pytest

from differential import check_model, draw, parse
from opweave._native import Device

RNG = np.random.default_rng(0)
QUERIES, KEYS = 261, 523
BEHIND = KEYS - QUERIES + np.arange(QUERIES)[:, None] - np.arange(KEYS)
PADDING = (np.arange(KEYS) < [[70], [KEYS]]) & (np.arange(KEYS) >= [[0], [301]])
VISIBLE = {
    "causal": BEHIND >= 0,
    "window": (BEHIND >= 0) & (BEHIND < 45),
    "falling": (BEHIND[::-1] >= 0) & (BEHIND[::-1] < 45),
    "padding": PADDING[:, None, None],
    "a row without keys": (BEHIND >= 0) & (np.arange(QUERIES)[:, None] != 77),
}
ATTENTION = """
    turned = Transpose<perm = [0, 1, 3, 2]>(k)
    products = MatMul(q, turned)
    scores = Add(products, mask)
    weights = Softmax<axis = -1>(scores)
    y = MatMul(weights, v)
"""


def operands(dtype):
    q, k, v = (draw(RNG, (2, 8, length, 16), dtype) for length in (QUERIES, KEYS, KEYS))
    return {"q": q / dtype(4), "k": k, "v": v}


def attended(q, k, v, mask):
    scores = (q.astype(np.float64) @ k.swapaxes(2, 3)).astype(np.float32) + mask
    weights = np.exp(scores.astype(np.float64) - scores.max(-1, keepdims=True))
    return [(weights / weights.sum(-1, keepdims=True) @ v).astype(q.dtype)]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("kind", VISIBLE)
def test_masks_of_each_kind(kind, dtype):
    mask = np.where(VISIBLE[kind], 0, np.finfo(dtype).min).astype(dtype)
    feed = operands(dtype) | {"mask": mask}
    check_model(parse(ATTENTION, feed), feed, attended(**feed))


def test_a_key_that_is_nearly_hidden_leaves_the_hidden_ones_their_weight():
    mask = np.where(VISIBLE["window"], -65_503, -65_504).astype(np.float32)
    feed = operands(np.float32) | {"mask": mask}
    feed["q"] *= 0
    check_model(parse(ATTENTION, feed), feed, attended(**feed))


def test_a_product_that_outweighs_its_mask():
    mask = np.where(np.arange(KEYS) < 100, 0, -65_504).astype(np.float32)
    feed = operands(np.float32) | {"mask": mask}
    feed["q"][..., 0], feed["k"][:, :, -1, 0] = 1, 90_000
    check_model(parse(ATTENTION, feed), feed, attended(**feed))


@pytest.mark.skipif(Device({}).kind != "software", reason="a large GPU would not look at this mask")
def test_values_that_no_query_sees_are_never_read():
    mask = np.where(VISIBLE["padding"], 0, -np.inf).astype(np.float32)
    feed = operands(np.float32) | {"mask": mask}
    want = attended(**feed)
    feed["v"][0, :, 128:] = feed["v"][1, :, :256] = np.nan
    check_model(parse(ATTENTION, feed), feed, want)
