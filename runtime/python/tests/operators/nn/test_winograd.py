"""Convolutions of 3 x 3 that are large enough for Winograd's transforms."""

import numpy as np
import pytest

from differential import (
    Constant,
    assert_same,
    check_model,
    draw,
    on_onnxruntime,
    parse,
    profile,
    run,
    single_node,
)

# The work that pays on a large GPU too.
CHANNELS, FILTERS = 260, 252


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def is_transformed(model, feed):
    return "winograd_results" in [step["shader"] for step in profile(model, feed, tier="native")]


def convolution(x, w, **attributes):
    model, feed = single_node("Conv", [x, Constant(w)], **attributes)
    assert is_transformed(model, feed)
    return model, feed


@pytest.mark.parametrize(
    ("images", "height", "width", "pads"),
    [(1, 32, 32, [1, 1, 1, 1]), (3, 21, 18, [0, 3, 2, 0]), (23, 7, 9, [1, 0, 1, 0])],
)
def test_sizes_that_end_within_a_patch(rng, images, height, width, pads):
    x, w = draw(rng, (images, CHANNELS, height, width)), draw(rng, (FILTERS, CHANNELS, 3, 3))
    check_model(*convolution(x, w, pads=pads))


def test_float16_is_rounded_once(rng):
    x = draw(rng, (1, CHANNELS, 31, 30), np.float16)
    w = draw(rng, (FILTERS, CHANNELS, 3, 3), np.float16)
    (exact,) = on_onnxruntime(*single_node("Conv", [x.astype(np.float32), w.astype(np.float32)]))
    (y,) = run(*convolution(x, w), tier="native")
    np.testing.assert_allclose(y, exact, rtol=2**-10, atol=2e-3)


def test_an_infinity_reaches_only_the_windows_that_hold_it(rng):
    x, w = draw(rng, (1, CHANNELS, 30, 31)), draw(rng, (FILTERS, CHANNELS, 3, 3))
    x[0, 5, 0, 0], x[0, 9, 13, 7], x[0, 200, 20, 30] = np.inf, -np.inf, np.nan
    model, feed = convolution(x, w, pads=[1, 1, 1, 1])
    (want,) = on_onnxruntime(model, feed)
    assert np.count_nonzero(~np.isfinite(want)) == (4 + 9 + 6) * FILTERS
    check_model(model, feed, [want])


def test_fed_weights_and_fused_maps(rng):
    feed = {"x": draw(rng, (1, CHANNELS, 29, 32)), "w": draw(rng, (CHANNELS, CHANNELS, 3, 3))}
    text = "c = Conv <pads = [1, 1, 1, 1]> (x, w, b) s = Add (c, x) y = Abs (s)"
    model = parse(text, feed, constants={"b": draw(rng, CHANNELS)})
    assert is_transformed(model, feed)
    assert_same(run(model, feed, tier="native"), on_onnxruntime(model, feed))
