"""Pools over windows and over regions, and the suppression of overlapping boxes."""

import numpy as np
import pytest

import opweave
from differential import Constant, assert_same, check, draw, on_onnxruntime, run, single_node

WINDOWS = [
    ((2, 8, 301), {"kernel_shape": [5], "strides": [3], "pads": [2, 1], "dilations": [2]}),
    (
        (2, 5, 18, 13),
        {"kernel_shape": [3, 4], "strides": [2, 3], "pads": [1, 2, 1, 0], "ceil_mode": 1},
    ),
    ((1, 3, 7, 8, 9), {"kernel_shape": [2, 3, 2], "strides": [2, 2, 1], "auto_pad": "SAME_LOWER"}),
]


@pytest.mark.parametrize(("shape", "window"), WINDOWS)
@pytest.mark.parametrize(
    ("op", "node"),
    [
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
    ],
)
def test_windows(op, node, shape, window):
    check(op, [draw(np.random.default_rng(0), shape)], **node, **window)


@pytest.mark.parametrize("seed", range(20))
def test_average_pool_counts_the_taps_of_any_window(seed):
    """In float64 on the host, which compiles no shader."""
    rng = np.random.default_rng(seed)
    kernel = rng.integers(1, 5, 2)
    window = {
        "kernel_shape": kernel.tolist(),
        "strides": rng.integers(1, 4, 2).tolist(),
        "dilations": rng.integers(1, 3, 2).tolist(),
        "pads": rng.integers(0, np.tile(kernel, 2)).tolist(),
        "ceil_mode": seed % 2,
        "count_include_pad": seed // 2 % 2,
    }
    x = draw(rng, (1, 1, *rng.integers(7, 12, 2)))
    (got,) = run(*single_node("AveragePool", [x.astype(np.float64)], **window), tier="baseline")
    assert_same(
        [got.astype(np.float32)], on_onnxruntime(*single_node("AveragePool", [x], **window))
    )


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("stride", [2, 7])
def test_a_window_larger_than_the_image(op, stride):
    x = draw(np.random.default_rng(0), (1, 4, 5, 9))
    check(op, [x], kernel_shape=[6, 6], strides=[stride] * 2)


def test_max_pool_points_at_the_first_of_equal_values():
    x = np.random.default_rng(1).integers(-3, 0, (2, 3, 9, 9), np.int8)
    check("MaxPool", [x], outputs=2, kernel_shape=[3, 3], pads=[1, 1, 1, 1])


def test_a_large_float16_window_does_not_overflow():
    x = np.full((1, 2, 40, 41), 1000, np.float16)
    check("AveragePool", [x], kernel_shape=[40, 40], expected=[x[:, :, :1, :2]])


@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
def test_global_pools(op):
    check(op, [draw(np.random.default_rng(2), (2, 5, 23, 19))], opset=21)


def test_max_unpool_undoes_max_pool():
    x = draw(np.random.default_rng(3), (2, 3, 9, 11))
    window = {"kernel_shape": [3, 3], "strides": [2, 2]}
    pooled, indices = on_onnxruntime(*single_node("MaxPool", [x], outputs=2, **window))
    kept = np.where(np.isin(np.arange(x.size), indices).reshape(x.shape), x, 0)
    check("MaxUnpool", [pooled, indices], expected=[kept], **window)


def draw_boxes(rng, count, extent):
    """Rows of two corners, the lower first. Some overhang `extent`."""
    low = rng.uniform(-0.1, 0.9, (count, 2))
    return (np.hstack([low, low + rng.uniform(0, 0.6, (count, 2))]) * extent).astype(np.float32)


@pytest.mark.parametrize(
    "node",
    [
        {"opset": 16, "sampling_ratio": 2},
        {"opset": 16, "mode": "max", "coordinate_transformation_mode": "output_half_pixel"},
        {"opset": 10},
    ],
)
def test_roi_align(node):
    rng = np.random.default_rng(4)
    inputs = [draw(rng, (2, 5, 20, 24)), draw_boxes(rng, 9, 44), rng.integers(0, 2, 9)]
    check("RoiAlign", inputs, output_height=3, output_width=4, spatial_scale=0.5, **node)


def test_roi_align_without_regions():
    inputs = [np.ones((1, 2, 4, 4), np.float32), np.ones((0, 4), np.float32), np.ones(0, np.int64)]
    check("RoiAlign", inputs, expected=[np.ones((0, 2, 1, 1), np.float32)])


def test_roi_align_reports_a_missing_image():
    inputs = [np.ones((1, 2, 4, 4), np.float32), np.ones((1, 4), np.float32), np.array([2**32])]
    with pytest.raises(opweave.Fail, match="batch index is out of range"):
        run(*single_node("RoiAlign", inputs, sampling_ratio=2))


def test_max_roi_pool():
    rng = np.random.default_rng(5)
    rois = np.hstack([rng.integers(0, 2, (9, 1)), draw_boxes(rng, 9, 44).round()], dtype=np.float32)
    inputs = [draw(rng, (2, 3, 20, 24)), rois]
    check("MaxRoiPool", inputs, opset=21, pooled_shape=[4, 2], spatial_scale=0.5)


@pytest.mark.parametrize(
    ("count", "limit", "overlap", "threshold", "centred"),
    [(700, 2**62, 0.4, 0.25, 0), (300, 7, 0.6, None, 1), (5, 3, 0.5, 2.0, 0)],
)
def test_non_max_suppression(count, limit, overlap, threshold, centred):
    rng = np.random.default_rng(6)
    boxes = draw_boxes(rng, 2 * count, 100).reshape(2, count, 4)
    # Rounded, so that there are ties.
    scores = rng.random((2, 3, count), np.float32).round(2)
    threshold = None if threshold is None else Constant([threshold], np.float32)
    inputs = [boxes, scores, Constant([limit]), Constant([overlap], np.float32), threshold]
    check("NonMaxSuppression", inputs, center_point_box=centred)


def test_non_max_suppression_continues_over_several_dispatches():
    count, kept = 60_000, 270
    corners = np.arange(count, dtype=np.float32)[:, None] % kept + np.float32([0, 0, 1, 1])
    scores = -np.arange(count, dtype=np.float32)
    inputs = [corners[None], scores[None, None], Constant([count]), Constant([0.5], np.float32)]
    (picks,) = run(*single_node("NonMaxSuppression", inputs))
    np.testing.assert_array_equal(picks, np.arange(kept)[:, None] * [0, 0, 1])
