"""What exports do to attention's scores is done in its one dispatch, or else node by node."""

import numpy as np
import pytest
from case import Case

from differential import assert_same, check_model, on_onnxruntime, profile, run

BATCH, HEADS = 4, 3


def visible(g, *sizes):
    return g.fed(*sizes, dtype=bool)


def capped(g, scores, inside=0.25, outside=4.0):
    return g.Mul(g.Tanh(g.Mul(scores, g.dtype(inside))), g.dtype(outside))


def causal_then_padded(g, s, queries, keys):
    s = g.Where(visible(g, 1, 1, queries, keys), g.Div(s, g.dtype(4)), g.dtype(-1000))
    return g.Add(s, g.fed(BATCH, 1, 1, keys))


def biased_then_filled(g, s, queries, keys):
    s = g.Add(g.fed(1, HEADS, queries, keys), g.Mul(s, g.dtype(0.25)))
    return g.Where(visible(g, BATCH, 1, 1, keys), g.dtype(-1000), s)


def filled_twice_then_scaled(g, s, queries, keys):
    s = g.Where(visible(g, keys), s, g.dtype(1.5))
    return g.Mul(g.Where(visible(g, queries, keys), g.dtype(-2), s), g.dtype(0.25))


def filled_from_a_tensor(g, s, queries, keys):
    return g.Where(visible(g, keys), g.Mul(s, g.dtype(0.25)), g.fed(queries, 1))


def capped_then_masked(g, s, queries, keys):
    return g.Add(capped(g, s, 0.0625), g.fed(queries, keys))


def capped_with_a_sign_then_filled(g, s, queries, keys):
    return g.Where(visible(g, queries, keys), capped(g, s, 0.0625, -2.0), g.dtype(-1000))


def shifted_windows(g, s, queries, keys):
    s = g.Add(g.Mul(s, g.dtype(0.25)), g.fed(1, HEADS, queries, keys))
    s = g.Add(g.Reshape(s, [2, 2, HEADS, queries, keys]), g.fed(1, 2, 1, queries, keys))
    return g.Reshape(s, [-1, HEADS, queries, keys])


FOLDED = [
    causal_then_padded,
    biased_then_filled,
    filled_twice_then_scaled,
    filled_from_a_tensor,
    capped_then_masked,
    capped_with_a_sign_then_filled,
    shifted_windows,
]


def scaled_by_head(g, s, queries, keys):
    return g.Mul(s, g.fed(HEADS, 1, 1))


def capped_after_a_bias(g, s, queries, keys):
    return capped(g, g.Add(s, g.fed(queries, keys)))


def capped_to_nothing(g, s, queries, keys):
    return capped(g, s, outside=0.0)


def with_four_biases(g, s, queries, keys):
    for _ in range(4):
        s = g.Add(s, g.fed(queries, keys))
    return s


def with_other_rows(g, s, queries, keys):
    s = g.Add(g.Reshape(s, [BATCH, HEADS, keys, queries]), g.fed(queries))
    return g.Reshape(s, [BATCH, HEADS, queries, keys])


def biased_in_two_groupings(g, s, queries, keys):
    s = g.Reshape(g.Add(s, g.fed(HEADS, 1, keys)), [HEADS, BATCH, queries, keys])
    return g.Reshape(g.Add(s, g.fed(BATCH, 1, keys)), [BATCH, HEADS, queries, keys])


def enlarged_by_its_mask(g, s, queries, keys):
    return g.Where(visible(g, 2, 1, 1, 1, keys), s, g.dtype(-1000))


UNFOLDED = [
    scaled_by_head,
    capped_after_a_bias,
    capped_to_nothing,
    with_four_biases,
    with_other_rows,
    biased_in_two_groupings,
    enlarged_by_its_mask,
]


def attention(edit, queries, keys, size, dtype=np.float32):
    g = Case(dtype)
    q, k, v = (g.fed(BATCH, HEADS, length, size) for length in (queries, keys, keys))
    scores = edit(g, g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), queries, keys)
    return g.model({"y": g.MatMul(g.Softmax(scores, axis=-1), v)}), g.feed


def dispatches(model, feed):
    """How many a run has, without the copies that put a result in order."""
    return sum(step["op_name"] != "map" for step in profile(model, feed))


@pytest.mark.parametrize("sizes", [(2, 37, 16), (35, 44, 24), (131, 77, 64)])
@pytest.mark.parametrize("edit", FOLDED)
def test_edits_that_fold(edit, sizes):
    check_model(*attention(edit, *sizes))


@pytest.mark.parametrize("sizes", [(1, 37, 16), (35, 44, 32)])
@pytest.mark.parametrize("edit", FOLDED)
def test_edits_that_fold_in_float16(edit, sizes):
    model, feed = attention(edit, *sizes, np.float16)
    wide_model, wide_feed = attention(edit, *sizes)
    wide_feed = {name: feed[name].astype(x.dtype) for name, x in wide_feed.items()}
    [want] = on_onnxruntime(wide_model, wide_feed)
    check_model(model, feed, [want.astype(np.float16)])


@pytest.mark.parametrize("edit", FOLDED)
def test_edits_that_fold_take_one_dispatch(edit):
    assert dispatches(*attention(edit, 35, 44, 24)) == 1


@pytest.mark.parametrize("edit", UNFOLDED)
def test_edits_that_do_not_fold(edit):
    model, feed = attention(edit, 9, 10, 8)
    check_model(model, feed)
    assert dispatches(model, feed) > 1


@pytest.mark.parametrize("queries", [2, 35, 131])
def test_a_where_hides_a_product_that_is_not_finite(queries):
    def hide_two_keys(g, s, _, keys):
        shown = g.fed(keys, dtype=bool, value=np.arange(keys) >= 2)
        return g.Where(shown, g.Mul(s, g.dtype(0.125)), g.dtype(-np.inf))

    model, feed = attention(hide_two_keys, queries, 77, 64)
    want = on_onnxruntime(model, feed)
    feed["x1"][:, :, :2, 0] = [np.nan, np.inf]
    check_model(model, feed, want)


@pytest.mark.parametrize("regroups_scores_back", [True, False])
def test_heads_that_are_merged_with_the_batch(regroups_scores_back):
    g = Case()
    q, transposed_k, v = g.fed(12, -9, 8), g.fed(12, 8, -10), g.fed(12, -10, 8)
    scores = g.Reshape(g.MatMul(q, transposed_k), [BATCH, HEADS, 9, 10])
    scores = g.Add(scores, g.fed(BATCH, 1, -9, -10))
    if regroups_scores_back:
        weights = g.Softmax(g.Reshape(scores, [12, 9, 10]), axis=-1)
    else:
        weights = g.Reshape(g.Softmax(scores, axis=3), [-1, 9, 10])
    model = g.model({"y": g.MatMul(weights, v)})
    check_model(model, g.feed)
    assert_same(run(model, g.feed), run(model, g.feed, optimize=False))
    # The second puts the heads of the result back into its batch.
    assert dispatches(model, g.feed) == 2
